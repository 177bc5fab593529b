format: 1
module: MultiMarginLoss
include: [_loss.yaml, _class_weights.yaml]
doc: How far the target class's score falls short of leading each other class by the margin, averaged over the classes.
options:
  p: {type: int, default: 1, choices: [1, 2], doc: The power of each shortfall.}
  margin: {type: float, default: 1.0, doc: The lead that costs nothing.}
constructors: [[p, margin, weight, size_average, reduce]]
checks:
  - {require: weight is None or weight.ndim == 1, at: [construction, call], message: "weight must have one axis, got {weight.ndim}"}
forward:
  inputs: {input: [N, C], target: [N]}
  output: target.shape if reduction == 'none' else ()
  operator: margin.multi_margin(input, target, weight, p=p, margin=margin)
functional: >-
  multi_margin_loss(input, target, p=1, margin=1.0, weight=None, size_average=None, reduce=None, reduction='mean')
examples:
  - {input: [5, 7], target: {shape: [5], dtype: int64, range: [0, 7]}}
  - options: {p: 2, weight: {shape: [7], range: [0.5, 2]}, reduction: none}
    input: [5, 7]
    target: {shape: [5], dtype: int64, range: [0, 7]}
bench: {input: [1024, 1000], target: {shape: [1024], dtype: int64, range: [0, 1000]}}
reference: torch.nn.MultiMarginLoss
