# Bessel functions, and Airy's.
format: 1
defaults: {promotion: floats, takes: real}
pointwise:
  special.bessel_j0:
    doc: Return the Bessel function of the first kind, of order 0.
    formula: scipy.j0(input)
    derivatives: {input: -bessel_j1(input)}
  special.bessel_j1:
    doc: Return the Bessel function of the first kind, of order 1.
    formula: scipy.j1(input)
    derivatives: {input: "(bessel_j0(input) - _bessel_j(input, 2)) / 2"}
  _bessel_j:
    signature: (input, order)
    formula: scipy.jv(order, input)
    derivatives: {input: "(_bessel_j(input, order - 1) - _bessel_j(input, order + 1)) / 2"}
  special.bessel_y0:
    doc: Return the Bessel function of the second kind, of order 0.
    formula: scipy.y0(input)
    derivatives: {input: -bessel_y1(input)}
  special.bessel_y1:
    doc: Return the Bessel function of the second kind, of order 1.
    formula: scipy.y1(input)
    derivatives: {input: bessel_y0(input) - output / input}
  special.spherical_bessel_j0:
    doc: Return the spherical Bessel function of the first kind, of order 0.
    formula: where(abs(input) == inf, 0, where(input == 0, 1 - input ** 2 / 6, sin(input) / input))

  i0:
    doc: Return the modified Bessel function of the first kind, of order 0.
    formula: numpy.i0(input)
    derivatives: {input: i1(input)}
    aliases: [special.i0, special.modified_bessel_i0]
  special.i1:
    doc: Return the modified Bessel function of the first kind, of order 1.
    formula: scipy.i1(input)
    derivatives: {input: "(i0(input) + _bessel_i(input, 2)) / 2"}
    aliases: [special.modified_bessel_i1]
  _bessel_i:
    signature: (input, order)
    formula: scipy.iv(order, input)
    derivatives: {input: "(_bessel_i(input, order - 1) + _bessel_i(input, order + 1)) / 2"}
  special.i0e:
    doc: Return `exp(-abs(input)) * i0(input)`, without overflow.
    formula: scipy.i0e(input)
    derivatives: {input: i1e(input) - sign(input) * output}
  special.i1e:
    doc: Return `exp(-abs(input)) * i1(input)`, without overflow.
    formula: scipy.i1e(input)
    derivatives:
      input: where(input == 0, 0.5, i0e(input) - output * (sign(input) + 1 / input))
  special.modified_bessel_k0:
    doc: Return the modified Bessel function of the second kind, of order 0.
    formula: scipy.k0(input)
    derivatives: {input: -modified_bessel_k1(input)}
  special.modified_bessel_k1:
    doc: Return the modified Bessel function of the second kind, of order 1.
    formula: scipy.k1(input)
    derivatives: {input: -modified_bessel_k0(input) - output / input}
  special.scaled_modified_bessel_k0:
    doc: Return `exp(input) * modified_bessel_k0(input)`, without underflow.
    formula: scipy.k0e(input)
    derivatives: {input: output - scaled_modified_bessel_k1(input)}
  special.scaled_modified_bessel_k1:
    doc: Return `exp(input) * modified_bessel_k1(input)`, without underflow.
    formula: scipy.k1e(input)
    derivatives: {input: output - scaled_modified_bessel_k0(input) - output / input}

  special.airy_ai:
    doc: Return the Airy function Ai.
    formula: scipy.airy[0](input)
    derivatives: {input: _airy_ai_slope(input)}
  _airy_ai_slope:
    formula: scipy.airy[1](input)
    derivatives: {input: input * airy_ai(input)}
