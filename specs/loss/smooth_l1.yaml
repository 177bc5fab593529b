format: 1
module: SmoothL1Loss
include: [_loss.yaml, _regression.yaml]
doc: The absolute difference less `beta / 2`, rounded into a parabola where it is below `beta`.
options:
  beta: {type: float, default: 1.0, min: 0, at: call, raises: RuntimeError, doc: Where the parabola ends. 0 gives the L1 loss.}
forward:
  formula:
    let: {error: input - target}
    value: where(abs(error) < beta, error * error * (0.5 / beta), abs(error) - 0.5 * beta)
functional: smooth_l1_loss(input, target, size_average=None, reduce=None, reduction='mean', beta=1.0)
reference: torch.nn.SmoothL1Loss
