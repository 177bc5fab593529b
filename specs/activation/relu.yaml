format: 1
module: ReLU
doc: Replaces negative values with zero, `max(0, x)`.
options:
  inplace: {type: bool, default: false, doc: Write the result into the input.}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  inplace: inplace
  before: |
    if not input.is_floating_point():
        return input.clamp_(min=0) if inplace else input.clamp(min=0)
  elementwise:
    # Written so that NaN passes through. Backward needs only the output, so in place saves no copy.
    value: where(input < 0, 0, input)
    derivatives: {input: ~(output <= 0)}
functional: relu
inplace_functional: relu_(input)
repr: [{show: inplace, when: inplace}]
examples:
  - {input: [2, 3, 5]}
  - {options: {inplace: true}, input: [37]}
bench: {input: [32, 64, 56, 56]}
reference: torch.nn.ReLU
