# Orthogonal polynomials of degree `n`. The degree is truncated, and a negative one gives 0.
format: 1
defaults: {signature: "(input, n)", promotion: floats, takes: real}
pointwise:
  _gegenbauer:
    signature: (input, n, alpha)
    formula: where(n > -1, scipy.eval_gegenbauer(numpy.int64(n), alpha, input), 0)
    derivatives: {input: "2 * alpha * _gegenbauer(input, trunc(n) - 1, alpha + 1)", n: 0}
  special.legendre_polynomial_p:
    doc: Return the Legendre polynomial.
    formula: _gegenbauer(input, n, 0.5)
  special.chebyshev_polynomial_t:
    doc: Return the Chebyshev polynomial of the first kind.
    formula: where(n > -1, scipy.eval_chebyt(numpy.int64(n), input), 0)
    derivatives: {input: "trunc(n) * chebyshev_polynomial_u(input, trunc(n) - 1)", n: 0}
  special.chebyshev_polynomial_u:
    doc: Return the Chebyshev polynomial of the second kind.
    formula: _gegenbauer(input, n, 1)
  special.chebyshev_polynomial_v:
    doc: Return the Chebyshev polynomial of the third kind.
    formula: chebyshev_polynomial_u(input, n) - chebyshev_polynomial_u(input, trunc(n) - 1)
  special.chebyshev_polynomial_w:
    doc: Return the Chebyshev polynomial of the fourth kind.
    formula: chebyshev_polynomial_u(input, n) + chebyshev_polynomial_u(input, trunc(n) - 1)
  special.shifted_chebyshev_polynomial_t:
    doc: Return `chebyshev_polynomial_t` at `2 * input - 1`.
    formula: chebyshev_polynomial_t(2 * input - 1, n)
  special.shifted_chebyshev_polynomial_u:
    doc: Return `chebyshev_polynomial_u` at `2 * input - 1`.
    formula: chebyshev_polynomial_u(2 * input - 1, n)
  special.shifted_chebyshev_polynomial_v:
    doc: Return `chebyshev_polynomial_v` at `2 * input - 1`.
    formula: chebyshev_polynomial_v(2 * input - 1, n)
  special.shifted_chebyshev_polynomial_w:
    doc: Return `chebyshev_polynomial_w` at `2 * input - 1`.
    formula: chebyshev_polynomial_w(2 * input - 1, n)
  special.hermite_polynomial_h:
    doc: Return the physicists' Hermite polynomial.
    formula: where(n > -1, scipy.eval_hermite(numpy.int64(n), input), 0)
    derivatives: {input: "2 * trunc(n) * hermite_polynomial_h(input, trunc(n) - 1)", n: 0}
  special.hermite_polynomial_he:
    doc: Return the probabilists' Hermite polynomial.
    formula: where(n > -1, scipy.eval_hermitenorm(numpy.int64(n), input), 0)
    derivatives: {input: "trunc(n) * hermite_polynomial_he(input, trunc(n) - 1)", n: 0}
  _laguerre:
    signature: (input, n, alpha)
    formula: where(n > -1, scipy.eval_genlaguerre(numpy.int64(n), alpha, input), 0)
    derivatives: {input: "-_laguerre(input, trunc(n) - 1, alpha + 1)", n: 0}
  special.laguerre_polynomial_l:
    doc: Return the Laguerre polynomial.
    formula: _laguerre(input, n, 0)
