format: 1
module: _Loss
include: [_loss.yaml]
abstract: true
base: null
doc: The base of the losses. It holds `reduction`, and leaves `forward` to subclasses.
forward: null
variants:
  - {}
  - module: _WeightedLoss
    base: _Loss
    doc: The base of the losses that hold a `weight`.
    options: {weight: {type: tensor | None, default: null}}
    buffers: {weight: {value: weight}}
    constructors: [[weight, size_average, reduce]]
