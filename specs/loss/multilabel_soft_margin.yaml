format: 1
module: MultiLabelSoftMarginLoss
include: [_loss.yaml, _pair.yaml, _class_weights.yaml]
doc: The binary cross entropy between the target and the sigmoid of the input, averaged over the last axis.
constructors: [[weight, size_average, reduce]]
forward:
  output: input.shape[:-1] if reduction == 'none' else ()
  formula:
    value: (1 - target) * maximum(input, 0) - target * minimum(input, 0) + log1p(exp(-abs(input)))
    # The kinks at 0 cancel, which second derivatives would not see.
    derivatives: {input: sigmoid(input) - target, target: -input}
  after: functions.losses.reduced(functions.losses.reduced(output, 'none', weight).sum(input.ndim - 1) / input.size(-1), reduction)
functional: multilabel_soft_margin_loss(input, target, weight=None, size_average=None, reduce=None, reduction='mean')
examples:
  - {options: {weight: {shape: [7], range: [0.5, 2]}}, input: [3, 7], target: {shape: [3, 7], range: [0, 1]}}
reference: torch.nn.MultiLabelSoftMarginLoss
