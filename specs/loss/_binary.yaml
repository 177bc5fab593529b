# A cross entropy between two-way choices.
format: 1
include: [_loss.yaml, _pair.yaml, _class_weights.yaml]
options:
  weight: {doc: A factor for the terms. It broadcasts to the input.}
constructors: [[weight, size_average, reduce]]
checks:
  - {require: input.shape == target.shape, at: call, message: "target must have shape {list(input.shape)}, got {list(target.shape)}"}
  - require: functions.losses.broadcasts_to(weight, input)
    when: weight is not None
    at: call
    raises: RuntimeError
    message: "weight must broadcast to shape {list(input.shape)}, got {list(weight.shape)}"
forward:
  after: functions.losses.reduced(output, reduction, weight)
