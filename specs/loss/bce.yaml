format: 1
module: BCELoss
include: [_binary.yaml]
doc: The binary cross entropy between target and predicted probabilities. Each logarithm is at least -100.
checks:
  - {require: input.dtype == target.dtype, at: call, raises: RuntimeError, message: "target must be {input.dtype}, got {target.dtype}"}
  - {require: "functions.losses.lies_within(input, 0, 1)", at: call, raises: RuntimeError, message: every element of input must be from 0 to 1}
  - {require: "functions.losses.lies_within(target, 0, 1)", at: call, raises: RuntimeError, message: every element of target must be from 0 to 1}
forward:
  formula:
    value: (target - 1) * maximum(log1p(-input), -100) - target * maximum(log(input), -100)
    derivatives:  # torch's, which do not vanish where the logarithms are limited
      input: (input - target) / maximum((1 - input) * input, 9.999999960041972e-13)
      target: log1p(-input) - log(input)
functional: binary_cross_entropy(input, target, weight=None, size_average=None, reduce=None, reduction='mean')
examples:
  - {input: {shape: [3, 7], range: [0.1, 0.9]}, target: {shape: [3, 7], range: [0.1, 0.9]}}
bench: {input: {shape: [256, 4096], range: [0, 1]}}
reference: torch.nn.BCELoss
