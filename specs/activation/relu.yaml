format: 1
module: ReLU
doc: Replaces negative values with zero, `max(0, x)`.
options:
  inplace: {type: bool, default: false, doc: Write the result into the input.}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  compose: input.relu_() if inplace else input.relu()
functional: relu
functionals:
  relu_:
    signature: (input)
    doc: "`relu`, with the result written into its input."
    compose: input.relu_()
repr: [{show: inplace, when: inplace}]
examples:
  - {input: [2, 3, 5]}
  - {options: {inplace: true}, input: [37]}
bench: {input: [32, 64, 56, 56]}
reference: torch.nn.ReLU
