format: 1
module: LayerNorm
include: [_last_axes.yaml]
doc: |
  Normalises over the last axes.

  The output is (input - mean) / sqrt(variance + eps) * weight + bias, with the biased variance. The weight
  and the bias have normalized_shape, and start at 1 and 0.
options:
  eps: {type: float, default: 1e-5}
  bias: {type: bool, default: true, doc: Learn a shift as well as a scale.}
parameters:
  bias: {shape: normalized_shape, init: zeros, when: elementwise_affine and bias}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  operator: layer_norm.layer_norm(input, weight, bias, normalized_shape=normalized_shape, eps=eps)
functional: layer_norm(input, normalized_shape, weight=None, bias=None, eps=1e-5)
repr: ["{normalized_shape}", eps, elementwise_affine, "bias={bias is not None}"]
pretty_print: ["{normalized_shape}", eps, elementwise_affine]
examples:
  - {options: {normalized_shape: 19}, input: [2, 3, 19]}
  - {options: {normalized_shape: [3, 4], eps: 0.5, elementwise_affine: false}, input: [2, 3, 4]}
bench: {options: {normalized_shape: 768}, input: [512, 768]}
reference: torch.nn.LayerNorm
