format: 1
module: Stack
doc: Multiplies by a weight, and adds a bias, once for each layer.
options:
  layers: {type: int}
  biased: {type: bool, default: true}
parameters:
  steps:
    for: layer in range(layers)
    each:
      weight_{layer}: {shape: [], init: constant(layer + 2)}
      bias_{layer}: {shape: [], init: ones, when: biased}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  compose: |
    for weight, bias in steps:
        input = input * weight if bias is None else input * weight + bias
    input
