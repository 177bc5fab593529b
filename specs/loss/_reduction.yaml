# A loss whose terms are kept, averaged or added.
format: 1
base: _Loss
options:
  reduction:
    type: str
    default: mean
    choices: [none, mean, sum]
    at: call
    doc: Whether the terms are kept (`none`), averaged (`mean`) or added (`sum`).
forward:
  after: functions.losses.reduced(output, reduction)
repr: []
