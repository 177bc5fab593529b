format: 1
module: Softsign
include: [_promoting.yaml]
doc: "`x / (1 + |x|)`."
forward:
  formula:
    let: {spread: 1 + abs(input)}
    value: input / spread
    # The derived one loses digits to cancellation.
    derivatives: {input: 1 / (spread * spread)}
functional: softsign(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Softsign
