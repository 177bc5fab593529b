format: 1
module: LogSigmoid
include: [_pointwise.yaml]
doc: The logarithm of the sigmoid, accurate far from zero on both sides.
forward:
  formula:
    value: minimum(input, 0) - log1p(exp(-abs(input)))
    # The kinks at 0 cancel, which second derivatives would not see.
    derivatives: {input: sigmoid(-input)}
functional: logsigmoid(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.LogSigmoid
