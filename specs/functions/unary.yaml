# Functions of one element.
format: 1
uses:
  specnn_runtime._tensor.functions.special_cases: [MantissaAndExponent, kind, magnitude, or_limit]
pointwise:
  positive:
    doc: Return `input`.
    refuses:
      - {when: kind(input) == "b", message: "positive: expected numbers, got booleans"}
    takes_half: true
    compose: as_operand(input)
    inplace: false
  neg:
    doc: Return `-input`.
    takes: numbers
    formula: -input
    operator: neg
    aliases: [negative]
  abs:
    doc: Return the magnitude.
    instead:
      kind(input) == "c": magnitude(input)
    formula: abs(input)
    operator: abs
    aliases: [absolute]
  sign:
    doc: Return -1, 0 or 1.
    instead:
      kind(input) == "b": as_operand(input).clone()
    takes: real
    formula: sign(input)
  relu:
    doc: Return `max(input, 0)`.
    takes: real
    formula: maximum(input, 0)
    # NaN passes. Backward needs only the output, so in place saves no copy.
    derivatives: {input: ~(output <= 0)}
  square:
    doc: Return `input * input`.
    promotion: counting
    formula: input ** 2
  sqrt:
    doc: Return the square root.
    promotion: floats
    formula: sqrt(input)
  rsqrt:
    doc: Return `1 / sqrt(input)`.
    promotion: floats
    formula: 1 / sqrt(input)
    derivatives: {input: -0.5 * output ** 3}
  reciprocal:
    doc: Return `1 / input`.
    promotion: floats
    formula: 1 / input

  floor:
    doc: Round down.
    takes: real
    formula: floor(input)
  ceil:
    doc: Round up.
    takes: real
    formula: numpy.ceil(input)
    derivatives: {input: 0}
  trunc:
    doc: Round towards zero.
    takes: real
    formula: numpy.trunc(input)
    derivatives: {input: 0}
    aliases: [fix]
  frac:
    doc: Return `input - trunc(input)`.
    takes: real
    formula: input - trunc(input)
  round:
    doc: Round to `decimals` places, halves to even.
    signature: "(input, *, decimals: int = 0)"
    instead:
      decimals != 0: _round_to(input, decimals)
    takes: real
    formula: numpy.rint(input)
    variants: {integers: numpy.copy(input)}
    derivatives: {input: 0}
    aliases: [special.round]
    examples: [{}, {decimals: 1}, {decimals: -1}]
  _round_to:
    signature: "(input, decimals: int)"
    promotion: floats
    takes: real
    let: {scale: 10 ** abs(decimals)}
    formula: where(decimals > 0, round(input * scale) / scale, round(input / scale) * scale)
    derivatives: {input: 0}
  frexp:
    doc: Split into a mantissa, whose magnitude is from 0.5 to 1, and an exponent of two.
    signature: (input) -> MantissaAndExponent
    compose: MantissaAndExponent(_mantissa(input), _exponent(input))
    inplace: false
  _mantissa:
    takes: floats
    formula: numpy.frexp[0](input)
    derivatives:
      input: detach(numpy.ldexp(1, -numpy.frexp[1](input)))
    inplace: false
  _exponent:
    takes: floats
    formula: numpy.frexp[1](input)
    differentiable: false
    inplace: false

  exp:
    doc: Return `e ** input`.
    promotion: floats
    formula: exp(input)
    variants:
      # A kernel's own exp gives 0 for results that are subnormal.
      kernel: exp(where(input < -80, input + 32, input)) * where(input < -80, exp(-32), 1)
  exp2:
    doc: Return `2 ** input`.
    promotion: floats
    formula: numpy.exp2(input)
    derivatives: {input: output * log(2)}
    aliases: [special.exp2]
  expm1:
    doc: Return `exp(input) - 1`, accurately near zero.
    promotion: floats
    formula: expm1(input)
    derivatives: {input: output + 1}
    aliases: [special.expm1]
  log:
    doc: Return the natural logarithm.
    promotion: floats
    formula: log(input)
  log2:
    doc: Return the base-2 logarithm.
    promotion: floats
    formula: numpy.log2(input)
    derivatives: {input: 1 / (input * log(2))}
  log10:
    doc: Return the base-10 logarithm.
    promotion: floats
    formula: numpy.log10(input)
    derivatives: {input: 1 / (input * log(10))}
  log1p:
    doc: Return `log(1 + input)`, accurately near zero.
    promotion: floats
    formula: log1p(input)
    aliases: [special.log1p]
  sigmoid:
    doc: Return `1 / (1 + exp(-input))`.
    promotion: floats
    formula: sigmoid(input)
    aliases: [special.expit]
  logit:
    doc: Return `log(x / (1 - x))`, where x is `input` kept `eps` away from 0 and 1.
    signature: "(input, eps: float | None = None)"
    instead:
      eps is not None: _logit_within(input, eps)
    promotion: floats
    formula: log(input / (1 - input))
    derivatives:
      input: where((input < 0) | (input > 1), nan, 1 / (input * (1 - input)))
    aliases: [special.logit]
    examples: [{}, {eps: 0.25}]
  _logit_within:
    signature: "(input, eps: float)"
    promotion: floats
    takes: real
    let: {kept: "where(input < eps, eps, where(input > 1 - eps, 1 - eps, input))"}
    formula: log(kept / (1 - kept))
    derivatives:
      input: where((input >= eps) & (input <= 1 - eps), 1 / (input * (1 - input)), 0)

  sin:
    doc: Return the sine.
    promotion: floats
    formula: sin(input)
  cos:
    doc: Return the cosine.
    promotion: floats
    formula: cos(input)
  tan:
    doc: Return the tangent.
    promotion: floats
    formula: numpy.tan(input)
    derivatives: {input: 1 + output ** 2}
  asin:
    doc: Return the inverse sine.
    promotion: floats
    formula: numpy.arcsin(input)
    derivatives: {input: rsqrt(1 - input ** 2)}
    aliases: [arcsin]
  acos:
    doc: Return the inverse cosine.
    promotion: floats
    formula: numpy.arccos(input)
    derivatives: {input: -rsqrt(1 - input ** 2)}
    aliases: [arccos]
  atan:
    doc: Return the inverse tangent.
    promotion: floats
    formula: numpy.arctan(input)
    derivatives: {input: 1 / (1 + input ** 2)}
    aliases: [arctan]
  sinh:
    doc: Return the hyperbolic sine.
    promotion: floats
    formula: numpy.sinh(input)
    derivatives: {input: cosh(input)}
  cosh:
    doc: Return the hyperbolic cosine.
    promotion: floats
    formula: numpy.cosh(input)
    derivatives: {input: sinh(input)}
  tanh:
    doc: Return the hyperbolic tangent.
    promotion: floats
    formula: tanh(input)
  asinh:
    doc: Return the inverse hyperbolic sine.
    promotion: floats
    formula: numpy.arcsinh(input)
    derivatives: {input: rsqrt(input ** 2 + 1)}
    aliases: [arcsinh]
  acosh:
    doc: Return the inverse hyperbolic cosine.
    promotion: floats
    formula: numpy.arccosh(input)
    derivatives: {input: rsqrt(input - 1) * rsqrt(input + 1)}
    aliases: [arccosh]
  atanh:
    doc: Return the inverse hyperbolic tangent.
    promotion: floats
    formula: numpy.arctanh(input)
    derivatives: {input: 1 / (1 - input ** 2)}
    aliases: [arctanh]
  sinc:
    doc: Return `sin(pi * input) / (pi * input)`, and 1 at zero.
    promotion: floats
    let: {angle: pi * input}
    # The start of the series gives the right derivatives at zero.
    formula: where(input == 0, 1 - angle ** 2 / 6, sin(angle) / angle)
    aliases: [special.sinc]
  deg2rad:
    doc: Turn degrees into radians.
    promotion: floats
    formula: input * (pi / 180)
  rad2deg:
    doc: Turn radians into degrees.
    promotion: floats
    formula: input * (180 / pi)

  erf:
    doc: Return the error function.
    promotion: floats
    takes: real
    formula: erf(input)
    aliases: [special.erf]
  erfc:
    doc: Return `1 - erf(input)`, accurately in the tail.
    promotion: floats
    takes: real
    formula: erfc(input)
    aliases: [special.erfc]
  erfinv:
    doc: Return the inverse of the error function.
    promotion: floats
    takes: real
    # Initialisers need this without SciPy. With Winitzki's constant, 0.147, the guess is within 0.2%.
    let:
      size: abs(input)
      logarithm: log1p(-size * size) / 0.147
      centre: 2 / (pi * 0.147) + logarithm * (0.147 / 2)
      guess: sqrt(-logarithm / (sqrt(centre ** 2 - logarithm) + centre))
      root: _towards_erfinv(_towards_erfinv(_towards_erfinv(guess, size), size), size)
    formula: where(size == 1, input * inf, where(input < 0, -root, where(input == 0, input, root)))
    derivatives: {input: sqrt(pi) / 2 * exp(output ** 2)}
    aliases: [special.erfinv]
  # One of Halley's steps, which triples the digits.
  _towards_erfinv:
    signature: (input, size)
    let:
      excess: where(size < 0.5, erf(input) - size, (1 - size) - erfc(input))
      step: excess * (sqrt(pi) / 2) * exp(input ** 2)
    formula: input - step / (1 + input * step)

  logical_not:
    doc: Return where `input` is zero.
    formula: ~input
  bitwise_not:
    doc: Return `~input`.
    refuses:
      - when: kind(input) not in "bui"
        message: "bitwise_not: expected integers or booleans, got {as_operand(input).dtype}"
        raises: TypeError
    takes: integers
    formula: numpy.invert(input)
    operator: invert
  isnan:
    doc: Return where `input` is NaN.
    formula: numpy.isnan(input)
    differentiable: false
    inplace: false
  isinf:
    doc: Return where `input` is infinite.
    formula: numpy.isinf(input)
    differentiable: false
    inplace: false
  isfinite:
    doc: Return where `input` is neither infinite nor NaN.
    formula: numpy.isfinite(input)
    differentiable: false
    inplace: false
  isposinf:
    doc: Return where `input` is positive infinity.
    takes: real
    formula: numpy.isposinf(input)
    differentiable: false
    inplace: false
  isneginf:
    doc: Return where `input` is negative infinity.
    takes: real
    formula: numpy.isneginf(input)
    differentiable: false
    inplace: false
  signbit:
    doc: Return where the sign bit is set, as it is for -0.0.
    takes: real
    formula: numpy.signbit(input)
    differentiable: false
    inplace: false
  nan_to_num:
    doc: Replace NaN and the infinities, the latter by default with the limits of the dtype.
    signature: "(input, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None)"
    instead:
      kind(input) in "bui": as_operand(input).clone()
      kind(input) == "c":
        nan_to_num(input.real, nan, posinf, neginf) + 1j * nan_to_num(input.imag, nan, posinf, neginf)
    takes_half: true
    compose: _replaced(input, nan or 0.0, or_limit(posinf, 1, input), or_limit(neginf, -1, input))
    examples: [{}, {nan: 1.0, posinf: 2.0, neginf: 3.0}]
  _replaced:
    signature: "(input, nan: float, posinf: float, neginf: float)"
    formula: where(input != input, nan, where(input == inf, posinf, where(input == -inf, neginf, input)))
