format: 1
module: MultiLabelMarginLoss
include: [_loss.yaml]
doc: |
  How far each target class's score falls short of leading each other class by 1, divided by the number of classes.

  A row of the target lists its classes, and ends at the first -1.
forward:
  inputs: {input: [N, C], target: [N, C]}
  output: input.shape[:-1] if reduction == 'none' else ()
  operator: margin.multilabel_margin(input, target)
functional: multilabel_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')
examples:
  - {input: [2, 4], target: {values: [[3, 0, -1, 1], [2, -1, 0, 0]], dtype: int64}}
bench: {input: [1024, 100], target: {shape: [1024, 100], dtype: int64, range: [-1, 10]}}
reference: torch.nn.MultiLabelMarginLoss
