format: 1
module: HuberLoss
include: [_reduction.yaml, _regression.yaml]
doc: Half the squared difference up to `delta`, continued as a straight line beyond it.
options:
  delta: {type: float, default: 1.0, doc: Where the parabola ends.}
checks:
  - {require: "not functions.losses.is_complex(delta)", raises: TypeError, message: "delta must be a real number, got {delta!r}"}
  - {require: delta > 0, at: call, raises: RuntimeError, message: "delta must be positive, got {delta}"}
  - {require: weight is None or weight.shape == input.shape, at: call, message: "weight must have shape {list(input.shape)}, got {list(weight.shape)}"}
forward:
  formula:
    let:
      error: input - target
      slope: clamp(error, -delta, delta)
    value: slope * (error - 0.5 * slope)
  after: functions.losses.reduced(output, reduction, weight)
functional: huber_loss(input, target, reduction='mean', delta=1.0, weight=None)
reference: torch.nn.HuberLoss
