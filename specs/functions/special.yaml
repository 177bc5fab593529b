# Special functions. SciPy computes most of them.
format: 1
uses:
  math: [log, pi]
lazy_exports:
  specnn.special:
    specnn_runtime._tensor.functions.softmax: [softmax, log_softmax]
    specnn_runtime._tensor.functions.reductions: [logsumexp]
defaults: {promotion: floats, takes: real}
pointwise:
  lgamma:
    doc: Return the logarithm of the magnitude of the gamma function.
    formula: where(input == -inf, inf, scipy.gammaln(input))
    derivatives: {input: digamma(input)}
    aliases: [special.gammaln]
  mvlgamma:
    doc: Return the logarithm of the multivariate gamma function in `p` dimensions.
    signature: "(input, p: int)"
    refuses:
      - {when: p < 1, message: "mvlgamma: p must be at least 1, got {p}"}
    compose: sum((lgamma(input - axis / 2) for axis in range(1, p)), lgamma(input)) + p * (p - 1) / 4 * log(pi)
    aliases: [special.multigammaln]
    examples: [{p: 1}, {p: 3}]
  digamma:
    doc: Return the derivative of `lgamma`.
    formula: scipy.psi(input)
    derivatives: {input: "polygamma(input, 1)"}
    aliases: [special.digamma, special.psi]
  polygamma:
    doc: Return the `n`-th derivative of `digamma`.
    signature: "(n: int, input)"
    refuses:
      - {when: n < 0, message: "polygamma: n must not be negative, got {n}"}
    formula: scipy.polygamma(numpy.int64(n), input)
    derivatives: {input: "polygamma(input, n + 1)"}
    aliases: [special.polygamma]
    examples: [{n: 0}, {n: 1}, {n: 3}]
  igamma:
    doc: Return the regularised lower incomplete gamma function, of the shape `input` at `other`.
    signature: (input, other)
    formula: scipy.gammainc(input, other)
    derivatives: {other: exp((input - 1) * log(other) - other - lgamma(input))}
    aliases: [special.gammainc]
  igammac:
    doc: Return `1 - igamma(input, other)`, accurately in the tail.
    signature: (input, other)
    formula: scipy.gammaincc(input, other)
    derivatives: {other: -exp((input - 1) * log(other) - other - lgamma(input))}
    aliases: [special.gammaincc]
  special.zeta:
    doc: Return Hurwitz's zeta function, the sum of `(k + other) ** -input` from k = 0.
    signature: (input, other)
    formula: scipy.zeta(input, other)
    derivatives: {other: "-input * zeta(input + 1, other)"}

  special.entr:
    doc: Return `-input * log(input)`, with 0 at zero and negative infinity below.
    formula: where(input < 0, -inf, where(input == 0, 0, -input * log(input)))
    derivatives: {input: -1 - log(input)}
  special.xlog1py:
    doc: Return `input * log1p(other)`, or 0 where `input` is 0.
    signature: (input, other)
    formula: where((input == 0) & (other == other), 0, input * log1p(other))
    derivatives:
      input: where(~((input == 0) & (other <= -1)), log1p(other), 0)
      other: input / (other + 1)
  special.erfcx:
    doc: Return `exp(input ** 2) * erfc(input)`, without overflow.
    formula: scipy.erfcx(input)
    derivatives: {input: 2 * input * output - 2 / sqrt(pi)}
  special.ndtr:
    doc: Return the distribution function of the standard normal distribution.
    formula: 0.5 * erfc(input * -sqrt(0.5))
  special.log_ndtr:
    doc: Return the logarithm of `ndtr`, accurately in the tail.
    formula: scipy.log_ndtr(input)
    derivatives: {input: exp(-output - input ** 2 / 2) / sqrt(2 * pi)}
  special.ndtri:
    doc: Return the inverse of `ndtr`.
    formula: scipy.ndtri(input)
    derivatives: {input: sqrt(2 * pi) * exp(output ** 2 / 2)}
