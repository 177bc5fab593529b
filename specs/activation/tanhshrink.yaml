format: 1
module: Tanhshrink
include: [_promoting.yaml]
doc: "`x - tanh(x)`."
forward:
  formula:
    let: {bent: tanh(input)}
    value: input - bent
    # The derived one loses digits to cancellation.
    derivatives: {input: bent * bent}
functional: tanhshrink(input)
examples:
  - {input: [3, 7]}
reference: torch.nn.Tanhshrink
