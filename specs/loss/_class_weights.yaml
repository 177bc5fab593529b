format: 1
base: _WeightedLoss
options:
  weight: {type: tensor | None, default: null, doc: A factor for the terms of each class.}
buffers:
  weight: {value: weight}
