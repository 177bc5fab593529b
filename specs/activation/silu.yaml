format: 1
module: SiLU
include: [_inplace.yaml]
doc: "The input times its sigmoid, also called swish."
forward:
  elementwise:
    let: {gate: sigmoid(input)}
    value: input / (1 + exp(-input))
    derivatives: {input: gate * (1 + input * (1 - gate))}
functional: silu(input, inplace=False)
examples:
  - {input: [3, 7]}
reference: torch.nn.SiLU
