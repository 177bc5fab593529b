format: 1
module: SoftMarginLoss
include: [_loss.yaml, _pair.yaml]
doc: "`log(1 + exp(-target * input))`, for targets of 1 or -1."
checks:
  - require: functions.losses.broadcasts_to(target, input)
    at: call
    raises: RuntimeError
    message: "target must broadcast to shape {list(input.shape)}, got {list(target.shape)}"
forward:
  formula:
    let: {z: -target * input}
    value: maximum(z, 0) + log1p(exp(-abs(z)))
    # The kinks at 0 cancel, which second derivatives would not see.
    derivatives: {input: -target * sigmoid(z), target: -input * sigmoid(z)}
functional: soft_margin_loss(input, target, size_average=None, reduce=None, reduction='mean')
examples:
  - {input: [2, 2], target: {values: [[1.0, -1.0], [-1.0, -1.0]]}}
reference: torch.nn.SoftMarginLoss
differences: ["A large loss stays finite, where torch overflows."]
