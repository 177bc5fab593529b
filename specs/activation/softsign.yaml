format: 1
module: Softsign
include: [_promoting.yaml]
doc: "`x / (1 + |x|)`."
forward:
  elementwise:
    let: {spread: 1 + abs(input)}
    value: input / spread
    derivatives: {input: 1 / (spread * spread)}
functional: softsign(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Softsign
