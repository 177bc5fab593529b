format: 1
module: LogSigmoid
include: [_pointwise.yaml]
doc: The logarithm of the sigmoid, accurate far from zero on both sides.
forward:
  elementwise:
    value: minimum(input, 0) - log1p(exp(-abs(input)))
    derivatives: {input: sigmoid(-input)}
functional: logsigmoid(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.LogSigmoid
