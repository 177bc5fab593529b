format: 1
module: Snake
doc: A periodic activation with one learned frequency per channel.
options:
  channels: {type: int, min: 1, doc: Size of axis 1 of the input.}
parameters:
  a: {shape: [channels], init: ones}
forward:
  inputs: {input: [N, C, "*"]}
  output: input.shape
  elementwise:
    let: {s: sin(a * input), slope: sin(2 * a * input)}
    value: input + s * s / a
    derivatives: {input: 1 + slope, a: (input * slope - s * s / a) / a}
lazy: {module: LazySnake, infer: {channels: "input.shape[1]"}}
examples:
  - {options: {channels: 3}, input: [2, 3, 5]}
