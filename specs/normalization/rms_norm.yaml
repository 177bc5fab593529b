format: 1
module: RMSNorm
include: [_last_axes.yaml]
doc: |
  Divides the last axes by their root mean square.

  The output is input / sqrt(mean(input ** 2) + eps) * weight. The weight has normalized_shape and starts at 1.
options:
  eps: {type: float | None, default: null, doc: Added under the square root. None is the dtype's machine epsilon.}
forward:
  inputs: {x: ["*"]}
  output: x.shape
  setup: input = x
  operator: layer_norm.rms_norm(input, weight, normalized_shape=normalized_shape, eps=eps)
functional: rms_norm(input, normalized_shape, weight=None, eps=None)
repr: ["{normalized_shape}", eps, elementwise_affine]
examples:
  - {options: {normalized_shape: 19}, x: [2, 3, 19]}
  - {options: {normalized_shape: [3, 4], eps: 0.5, elementwise_affine: false}, x: [2, 3, 4]}
bench: {options: {normalized_shape: 1024}, x: [256, 1024]}
reference: torch.nn.RMSNorm
