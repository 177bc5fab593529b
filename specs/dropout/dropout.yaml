format: 1
module: Dropout
include: [_dropout.yaml]
doc: |
  Zeroes each element with probability p in training, and scales the others by 1 / (1 - p).

  In eval mode it returns its input.
forward:
  operator: dropout.dropout(input, p=p)
functional: dropout(input, p=0.5, training=True, inplace=False)
examples:
  - {options: {p: 0.3}, input: [3, 37]}
  - {input: [3, 5], mode: eval}
bench: {options: {p: 0.1}, input: [8, 128, 768]}
reference: torch.nn.Dropout
