format: 1
module: SiLU
include: [_inplace.yaml]
doc: "The input times its sigmoid, also called swish."
forward:
  formula: input * sigmoid(input)
functional: silu(input, inplace=False)
examples:
  - {input: [3, 7]}
reference: torch.nn.SiLU
