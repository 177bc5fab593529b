format: 1
module: Softplus
include: [_pointwise.yaml]
doc: "`log(1 + exp(beta * x)) / beta`, a smooth ReLU."
options:
  beta: {type: float, default: 1.0, doc: Sharpness of the bend.}
  threshold: {type: float, default: 20.0, doc: "Where `beta * x` exceeds it, the output is the input."}
forward:
  formula:
    let: {z: beta * input}
    value: where(z > threshold, input, (maximum(z, 0) + log1p(exp(-abs(z)))) * (1 / beta))
    # The kinks at 0 cancel, which second derivatives would not see.
    derivatives: {input: "where(z > threshold, 1, sigmoid(z))"}
functional: softplus(input, beta=1, threshold=20)
examples:
  - {options: {beta: 2.0}, input: [3, 7]}
reference: torch.nn.Softplus
