format: 1
module: Sigmoid
include: [_promoting.yaml]
doc: "`1 / (1 + exp(-x))`, which maps each element into the range from 0 to 1."
forward:
  elementwise:
    value: sigmoid(input)
    derivatives: {input: output * (1 - output)}
functional: sigmoid(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Sigmoid
