format: 1
module: Tanhshrink
include: [_promoting.yaml]
doc: "`x - tanh(x)`."
forward:
  elementwise:
    value: input - tanh(input)
    derivatives: {input: tanh(input) ** 2}
functional: tanhshrink(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Tanhshrink
