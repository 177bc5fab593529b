format: 1
module: PReLU
doc: Multiplies negative values by a learned slope, either one for all or one per channel.
options:
  num_parameters: {type: int, default: 1, doc: "1, or the size of axis 1 of the input."}
  init: {type: float, default: 0.25, doc: The initial slope.}
parameters:
  weight: {shape: [num_parameters], init: constant(init), doc: The slopes.}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  elementwise:
    value: where(input > 0, input, weight * input)
functional: prelu
repr: [num_parameters]
examples:
  - {input: [37]}
  - {options: {num_parameters: 3, init: 0.1}, input: [2, 3, 5, 4]}
  - {options: {num_parameters: 19}, input: [4, 19]}
bench: {options: {num_parameters: 64}, input: [32, 64, 56, 56]}
reference: torch.nn.PReLU
