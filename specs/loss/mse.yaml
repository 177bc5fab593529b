format: 1
module: MSELoss
include: [_loss.yaml, _regression.yaml]
doc: The squared difference between the input and the target.
checks:
  - {require: weight is None or weight.shape == input.shape, at: call, message: "weight must have shape {list(input.shape)}, got {list(weight.shape)}"}
forward:
  formula:
    let: {error: input - target}
    value: error * error
  after: functions.losses.reduced_by_weight(output, weight, reduction)
functional: mse_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)
reference: torch.nn.MSELoss
variants:
  - {}
  - module: L1Loss
    doc: The absolute difference between the input and the target.
    forward:
      formula:
        value: abs(error)
    functional: l1_loss(input, target, size_average=None, reduce=None, reduction='mean', weight=None)
    reference: torch.nn.L1Loss
