format: 1
module: Hardtanh
include: [_inplace.yaml]
doc: Limits each element to a range.
options:
  min_val: {type: float, default: -1.0, convert: min_val if min_value is None else min_value, doc: The lower limit.}
  max_val: {type: float, default: 1.0, convert: max_val if max_value is None else max_value, doc: The upper limit.}
  min_value: {type: float | None, default: null, transient: true, doc: An older name for `min_val`.}
  max_value: {type: float | None, default: null, transient: true, doc: An older name for `max_val`.}
constructors: [[min_val, max_val]]
checks:
  - {require: min_val < max_val, raises: AssertionError, message: "min_val must be below max_val, got {min_val} and {max_val}"}
  - {require: not min_val > max_val, at: call, message: "min_val must not exceed max_val, got {min_val} and {max_val}"}
forward:
  before: |
    if not input.is_floating_point():
        return (input.clamp_ if inplace else input.clamp)(int(min_val), int(max_val))
  formula:
    value: clamp(input, min_val, max_val)
    # The derived one would pass a gradient at the limits themselves.
    derivatives: {input: (input > min_val) & (input < max_val)}
functional: hardtanh(input, min_val=-1.0, max_val=1.0, inplace=False)
inplace_functional: hardtanh_(input, min_val=-1.0, max_val=1.0)
repr: [min_val, max_val, {show: inplace, when: inplace}]
examples:
  - {options: {min_val: -0.5}, input: [3, 7]}
reference: torch.nn.Hardtanh
