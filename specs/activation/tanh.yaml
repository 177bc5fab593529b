format: 1
module: Tanh
include: [_promoting.yaml]
doc: The hyperbolic tangent of each element.
forward:
  elementwise:
    value: tanh(input)
    derivatives: {input: 1 - output * output}
functional: tanh(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Tanh
