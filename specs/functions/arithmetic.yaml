# Broadcasting arithmetic.
format: 1
uses:
  specnn_runtime._tensor.functions.special_cases: [is_power, kind, lower_bound, upper_bound]
pointwise:
  add:
    doc: Return `input + alpha * other`.
    signature: "(input, other, *, alpha: Number = 1)"
    instead:
      alpha != 1: _add_scaled(input, other, alpha)
    promotion: wrapping
    formula: input + other
    operator: add
    examples: [{}, {alpha: 2}]
  _add_scaled:
    signature: "(input, other, alpha: Number)"
    refuses:
      - when: isinstance(alpha, float) and kind(input, other) in "bui"
        message: "add: alpha must be an integer for integer tensors, got {alpha}"
    promotion: wrapping
    formula: input + alpha * other
  sub:
    doc: Return `input - alpha * other`.
    signature: "(input, other, *, alpha: Number = 1)"
    instead:
      alpha != 1: _sub_scaled(input, other, alpha)
    promotion: subtracting
    formula: input - other
    operator: sub
    aliases: [subtract]
    examples: [{}, {alpha: 2}]
  _sub_scaled:
    signature: "(input, other, alpha: Number)"
    refuses:
      - when: isinstance(alpha, float) and kind(input, other) in "bui"
        message: "sub: alpha must be an integer for integer tensors, got {alpha}"
    promotion: subtracting
    formula: input - alpha * other
  rsub:
    doc: Return `other - alpha * input`.
    signature: "(input, other, *, alpha: Number = 1)"
    takes_half: true
    compose: sub(other, input, alpha=alpha)
    method: false
    examples: [{}, {alpha: 2}]
  mul:
    doc: Return `input * other`.
    signature: (input, other)
    promotion: wrapping
    formula: input * other
    operator: mul
    aliases: [multiply]
  div:
    doc: Return `input / other`, rounded if `rounding_mode` is "floor" or "trunc".
    signature: "(input, other, *, rounding_mode: str | None = None)"
    refuses:
      - when: rounding_mode not in (None, "floor", "trunc")
        message: "div: rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}"
    instead:
      rounding_mode == "floor": floor_divide(input, other)
      rounding_mode == "trunc": _trunc_divide(input, other)
    promotion: floats
    formula: input / other
    operator: truediv
    aliases: [divide, true_divide]
    examples: [{}, {rounding_mode: floor}, {rounding_mode: trunc}]
  _trunc_divide:
    signature: (input, other)
    promotion: dividing
    takes: real
    formula: trunc(input / other)
    variants:
      integers: numpy.floor_divide(input - numpy.fmod(input, other), other)
  pow:
    doc: Return `input ** exponent`.
    signature: (input, exponent)
    refuses:
      - when: type(exponent) is int and exponent < 0 and kind(input) in "bui"
        message: "pow: integers cannot be raised to a negative integer power, got {exponent}"
    instead:
      is_power(input, exponent, 2): square(input)
      is_power(input, exponent, 3): _cube(input)
    formula: input ** exponent
    variants:
      # A negative power is truncated to zero, unless the base is 1 or -1.
      integers: input ** abs(exponent) * ((exponent >= 0) | (abs(input) == 1))
    derivatives:
      input: where(exponent != 0, exponent * input ** (exponent - 1), 0)
      exponent: where((input != 0) | (exponent < 0), output * log(input), 0)
    operator: pow
    examples: [{}, {exponent: 2}, {exponent: 3}, {exponent: -0.5}]
  _cube:
    formula: input ** 3
  float_power:
    doc: Return `input ** exponent`, in double precision.
    signature: (input, exponent)
    promotion: doubles
    formula: pow(input, exponent)
  ldexp:
    doc: Return `input * 2 ** other`.
    signature: (input, other)
    instead:
      kind(other) in "bui" and kind(input) != "c": _shifted_exponent(input, other)
    promotion: floats
    formula: input * exp2(other)
  _shifted_exponent:
    signature: (input, other)
    promotion: floats
    formula: numpy.ldexp(input, numpy.int64(other))
    derivatives: {input: exp2(other)}
  addcmul:
    doc: Return `input + value * tensor1 * tensor2`.
    signature: "(input, tensor1, tensor2, *, value: Number = 1)"
    promotion: wrapping
    formula: input + value * tensor1 * tensor2
    examples: [{}, {value: 2}]
  addcdiv:
    doc: Return `input + value * tensor1 / tensor2`.
    signature: "(input, tensor1, tensor2, *, value: Number = 1)"
    promotion: floats
    formula: input + value * tensor1 / tensor2
    examples: [{}, {value: 2}]
  lerp:
    doc: Return `input + weight * (end - input)`.
    signature: (input, end, weight)
    takes: numbers
    # From the nearer end, so that the weights 0 and 1 give the ends exactly.
    formula: where(abs(weight) < 0.5, input + weight * (end - input), end - (end - input) * (1 - weight))
    derivatives: {input: 1 - weight, end: weight, weight: end - input}
    examples: [{}, {weight: 0.25}]

  clamp:
    doc: Return `input` limited to the range from `min` to `max`.
    signature: (input, min=None, max=None)
    refuses:
      - when: min is None and max is None
        message: "clamp: at least one of min and max must be given"
    before: min, max = lower_bound(input, min), upper_bound(input, max)
    instead:
      max is None: clamp_min(input, min)
      min is None: clamp_max(input, max)
    takes: real
    formula: minimum(maximum(input, min), max)
    derivatives:
      input: (input >= min) & (input <= max)
      min: (input < min) & (min < max)
      max: (input > max) | (max < min)
    aliases: [clip]
    examples: [{}, {min: null}, {min: -0.5, max: null}]
  clamp_min:
    doc: Return `input` raised to at least `min`.
    signature: (input, min)
    before: min = lower_bound(input, min)
    takes: real
    formula: maximum(input, min)
    derivatives: {input: input >= min, min: input < min}
  clamp_max:
    doc: Return `input` lowered to at most `max`.
    signature: (input, max)
    before: max = upper_bound(input, max)
    takes: real
    formula: minimum(input, max)
    derivatives: {input: input <= max, max: input > max}
