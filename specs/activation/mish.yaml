format: 1
module: Mish
include: [_inplace.yaml]
doc: "`x * tanh(softplus(x))`."
forward:
  formula:
    let:  # tanh(log(1 + u)) is a rational function of u, and rounds to 1 past x = 20
      capped: minimum(input, 20)
      u: exp(capped)
      n: u * (u + 2)
      inverse: 1 / (n + 2)
    value: input * (n * inverse)
    # The derived one loses digits to cancellation.
    derivatives: {input: inverse * (n + 4 * capped * u * (u + 1) * inverse)}
functional: mish(input, inplace=False)
examples:
  - {input: [3, 7]}
reference: torch.nn.Mish
