format: 1
module: BCEWithLogitsLoss
include: [_binary.yaml]
base: _Loss
doc: The binary cross entropy between target probabilities and the sigmoid of the input, without overflow.
options:
  pos_weight: {type: tensor | None, default: null, doc: A factor for the positive part of each term. It broadcasts to the input.}
buffers:
  pos_weight: {value: pos_weight}
checks:
  - require: functions.losses.broadcasts_to(pos_weight, input)
    when: pos_weight is not None
    at: call
    raises: RuntimeError
    message: "pos_weight must broadcast to shape {list(input.shape)}, got {list(pos_weight.shape)}"
forward:
  formula:
    - when: pos_weight is None
      value: (1 - target) * input - minimum(input, 0) + log1p(exp(-abs(input)))
      # The kinks at 0 cancel, which second derivatives would not see.
      derivatives: {input: sigmoid(input) - target, target: -input}
    - let:
        surprise: log1p(exp(-abs(input))) - minimum(input, 0)
        factor: 1 + (pos_weight - 1) * target
      value: (1 - target) * input + factor * surprise
      derivatives:
        input: factor * sigmoid(input) - pos_weight * target
        target: (pos_weight - 1) * surprise - input
        pos_weight: target * surprise
functional: >-
  binary_cross_entropy_with_logits(input, target, weight=None, size_average=None, reduce=None, reduction='mean',
  pos_weight=None)
examples:
  - {input: [3, 7], target: {shape: [3, 7], range: [0, 1]}}
  - options: {weight: {shape: [3, 1], range: [0.5, 2]}, pos_weight: {shape: [7], range: [0.5, 2]}, reduction: none}
    input: [3, 7]
    target: {shape: [3, 7], range: [0, 1]}
reference: torch.nn.BCEWithLogitsLoss
