format: 1
module: Softsign
include: [_promoting.yaml]
doc: "`x / (1 + |x|)`."
forward:
  elementwise:
    value: input / (1 + abs(input))
    derivatives: {input: 1 / (1 + abs(input)) ** 2}
functional: softsign(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Softsign
