format: 1
module: Identity
doc: Returns its input. It accepts and ignores any constructor arguments, so it can stand in for any layer.
ignores_arguments: true
forward:
  inputs: {input: {type: tensor | any, shape: ["*"]}}
  output: input.shape
  returns: any
  compose: input
functional: false
examples:
  - {input: [2, 3]}
bench: {input: [32, 64, 28, 28]}
reference: torch.nn.Identity
