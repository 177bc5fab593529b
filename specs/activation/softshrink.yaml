format: 1
module: Softshrink
doc: Moves each value towards zero by `lambd`, and stops at zero.
options:
  lambd:
    type: float
    default: 0.5
    min: 0
    at: call
    raises: RuntimeError
    doc: How far values move.
checks:
  - {require: lambd < inf, at: call, raises: RuntimeError, message: "lambd must be finite, got {lambd}"}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  formula: where(abs(input) <= lambd, 0, input - sign(input) * lambd)
repr: ["{lambd}"]
examples:
  - {input: [2, 3, 5]}
  - {options: {lambd: 1.25}, input: [37]}
bench: {input: [32, 64, 56, 56]}
reference: torch.nn.Softshrink
