format: 1
module: Block
doc: A residual block of built-in modules and of this project's own.
options:
  channels: {type: int}
  depth: {type: int, default: 2}
  last: {type: module | callable | None, default_expression: F.relu}
submodules:
  first: nn.PReLU(channels)
  snakes: nn.ModuleList([nn.Snake(channels) for _ in range(depth)])
  last: last
forward:
  inputs: {input: [N, C, "*"], skip: {optional: true}}
  output: input.shape
  compose: |
    hidden = first(input)
    for snake in snakes:
        hidden = snake(hidden)
    hidden = hidden + (input if skip is None else skip)
    hidden if last is None else last(hidden)
examples:
  - {options: {channels: 3, last: nn.Softshrink()}, input: [2, 3, 4]}
