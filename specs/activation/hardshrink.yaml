format: 1
module: Hardshrink
include: [_pointwise.yaml]
doc: Sets the elements near zero to zero.
options:
  lambd: {type: float, default: 0.5, doc: The largest magnitude that becomes zero.}
forward:
  formula: where(abs(input) <= lambd, 0, input)
functional: hardshrink(input, lambd=0.5)
repr: ["{lambd}"]
examples:
  - {input: [3, 7]}
reference: torch.nn.Hardshrink
