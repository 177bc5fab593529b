# Functions of two elements beyond plain arithmetic: comparisons, logic, remainders and selection.
format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.closeness: [isclose, allclose, equal]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.closeness: [result_type]
defaults: {signature: "(input, other)"}
pointwise:
  eq:
    doc: Return where `input == other`.
    promotion: comparing
    formula: input == other
    operator: eq
  ne:
    doc: Return where `input != other`.
    promotion: comparing
    formula: input != other
    operator: ne
    aliases: [not_equal]
  lt:
    doc: Return where `input < other`.
    promotion: comparing
    takes: real
    formula: input < other
    operator: lt
    aliases: [less]
  le:
    doc: Return where `input <= other`.
    promotion: comparing
    takes: real
    formula: input <= other
    operator: le
    aliases: [less_equal]
  gt:
    doc: Return where `input > other`.
    promotion: comparing
    takes: real
    formula: input > other
    operator: gt
    aliases: [greater]
  ge:
    doc: Return where `input >= other`.
    promotion: comparing
    takes: real
    formula: input >= other
    operator: ge
    aliases: [greater_equal]

  logical_and:
    doc: Return where both are nonzero.
    promotion: comparing
    formula: input & other
  logical_or:
    doc: Return where either is nonzero.
    promotion: comparing
    formula: input | other
  logical_xor:
    doc: Return where exactly one is nonzero.
    promotion: comparing
    formula: numpy.logical_xor(input, other)
    differentiable: false
  bitwise_and:
    doc: Return `input & other`.
    promotion: wrapping
    takes: integers
    formula: numpy.bitwise_and(input, other)
    operator: and
  bitwise_or:
    doc: Return `input | other`.
    promotion: wrapping
    takes: integers
    formula: numpy.bitwise_or(input, other)
    operator: or
  bitwise_xor:
    doc: Return `input ^ other`.
    promotion: wrapping
    takes: integers
    formula: numpy.bitwise_xor(input, other)
    operator: xor
  bitwise_left_shift:
    doc: Return `input << other`.
    takes: integers
    formula: numpy.left_shift(input, other)
    operator: lshift
  bitwise_right_shift:
    doc: Return `input >> other`.
    takes: integers
    formula: numpy.right_shift(input, other)
    operator: rshift
  gcd:
    doc: Return the greatest common divisor.
    takes: integers
    formula: numpy.gcd(input, other)
  lcm:
    doc: Return the least common multiple.
    takes: integers
    formula: numpy.lcm(input, other)

  floor_divide:
    doc: Return `input / other`, rounded down.
    promotion: dividing
    takes: real
    formula: numpy.floor_divide(input, other)
    derivatives: {input: 0, other: 0}
    operator: floordiv
  remainder:
    doc: Return the remainder that has the sign of `other`.
    promotion: dividing
    takes: real
    formula: numpy.remainder(input, other)
    derivatives: {input: 1, other: "-floor_divide(input, other)"}
    operator: mod
  fmod:
    doc: Return the remainder that has the sign of `input`.
    promotion: dividing
    takes: real
    formula: numpy.fmod(input, other)
    derivatives: {input: 1, other: -trunc(input / other)}

  atan2:
    doc: Return the angle of the point (`other`, `input`).
    promotion: floats
    takes: real
    formula: numpy.arctan2(input, other)
    let: {radius_squared: input ** 2 + other ** 2}
    derivatives:
      input: where(radius_squared != 0, other / radius_squared, 0)
      other: where(radius_squared != 0, -input / radius_squared, 0)
    aliases: [arctan2]
  hypot:
    doc: Return `sqrt(input ** 2 + other ** 2)`, without overflow.
    promotion: floats
    takes: real
    formula: numpy.hypot(input, other)
    derivatives:
      input: input / hypot(input, other)
      other: other / hypot(input, other)
  xlogy:
    doc: Return `input * log(other)`, or 0 where `input` is 0.
    promotion: floats
    formula: where((input == 0) & (other == other), 0, input * log(other))
    derivatives:
      input: where(~((input == 0) & (other <= 0)), log(other), 0)
      other: input / other
    aliases: [special.xlogy]
  logaddexp:
    doc: Return `log(exp(input) + exp(other))`, without overflow.
    promotion: floats
    formula: numpy.logaddexp(input, other)
    let: {larger: "maximum(input, other)"}
    variants:
      complex: larger + log1p(exp(minimum(input, other) - larger))
    derivatives: {input: sigmoid(input - other), other: sigmoid(other - input)}
    inplace: false
  logaddexp2:
    doc: Return `log2(2 ** input + 2 ** other)`, without overflow.
    promotion: floats
    takes: real
    formula: numpy.logaddexp2(input, other)
    derivatives: {input: sigmoid((input - other) * log(2)), other: sigmoid((other - input) * log(2))}
    inplace: false
  copysign:
    doc: Return the magnitude of `input` with the sign of `other`.
    promotion: floats
    takes: real
    formula: numpy.copysign(input, other)
    derivatives: {input: sign(input) * sign(output), other: 0}
  nextafter:
    doc: Return the next floating-point number after `input`, towards `other`.
    promotion: comparing
    takes: floats
    takes_half: true
    formula: numpy.nextafter(input, other)
    derivatives: {input: input != other, other: 0}
  heaviside:
    doc: Return 1 where `input` is positive, `values` where it is zero, and 0 elsewhere.
    signature: (input, values)
    takes: real
    formula: where(input == 0, values, input > 0)

  maximum:
    doc: Return the larger of the two, or NaN if either is.
    takes: real
    formula: maximum(input, other)
    inplace: false
  minimum:
    doc: Return the smaller of the two, or NaN if either is.
    takes: real
    formula: minimum(input, other)
    inplace: false
  fmax:
    doc: Return the larger of the two, or the one that is not NaN.
    takes: real
    formula: where((input >= other) | (other != other), input, other)
    inplace: false
  fmin:
    doc: Return the smaller of the two, or the one that is not NaN.
    takes: real
    formula: where((input <= other) | (other != other), input, other)
    inplace: false
  where:
    doc: Choose `input` where `condition` holds and `other` elsewhere. Alone, return where it holds.
    signature: (condition, input=None, other=None) -> Any
    instead:
      input is None and other is None: as_operand(condition).nonzero(as_tuple=True)
    promotion: choosing
    formula: where(condition, input, other)
    inplace: false
  masked_fill:
    doc: Return `input` with `value` wherever `mask` holds.
    signature: (input, mask, value)
    promotion: filling
    formula: where(mask, value, input)
    examples: [{value: 2}]
