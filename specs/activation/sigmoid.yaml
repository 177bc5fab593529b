format: 1
module: Sigmoid
include: [_pointwise.yaml]
doc: "`1 / (1 + exp(-x))`, which maps each element into the range from 0 to 1."
forward:
  compose: input.sigmoid()
functional: sigmoid(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Sigmoid
