format: 1
module: Tanh
include: [_pointwise.yaml]
doc: The hyperbolic tangent of each element.
forward:
  compose: input.tanh()
functional: tanh(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Tanh
