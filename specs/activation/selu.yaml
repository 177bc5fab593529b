format: 1
module: SELU
include: [_inplace.yaml]
doc: An ELU scaled so that it keeps a mean of 0 and a variance of 1.
forward:
  formula:
    let: {alpha: 1.6732632423543772, scale: 1.0507009873554805}
    value: scale * where(input > 0, input, alpha * expm1(input))
functional: selu(input, inplace=False)
inplace_functional: selu_(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.SELU
