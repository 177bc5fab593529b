format: 1
module: GroupNorm
doc: |
  Normalises each sample's channels in equal groups.

  The output is (input - mean) / sqrt(variance + eps) * weight + bias, with one mean and biased variance for
  each group of each sample, and one weight and bias for each channel. They start at 1 and 0.
options:
  num_groups: {type: int, doc: Groups that the channels are divided into.}
  num_channels: {type: int, min: 0, raises: RuntimeError, doc: Channels in the input.}
  eps: {type: float, default: 1e-5, doc: Added to the variance.}
  affine: {type: bool, default: true, doc: Learn a scale and a shift for each channel.}
  bias: {type: bool, default: true, keyword_only: true, doc: False learns the scale alone.}
parameters:
  weight: {shape: [num_channels], init: ones, when: affine}
  bias: {shape: [num_channels], init: zeros, when: affine and bias}
checks:
  - {require: num_groups != 0, raises: ZeroDivisionError, message: "num_groups must be positive, got 0"}
  - require: num_channels % num_groups == 0
    message: "num_channels must be divisible by num_groups={num_groups}, got {num_channels}"
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: input.shape
  operator: group_norm.group_norm(input, weight, bias, num_groups=num_groups, eps=eps)
functional: group_norm(input, num_groups, weight=None, bias=None, eps=1e-5)
repr: ["{num_groups}", "{num_channels}", eps, affine, "bias={bias is not None}"]
pretty_print: ["{num_groups}", "{num_channels}", eps, affine]
examples:
  - {options: {num_groups: 2, num_channels: 6}, input: [2, 6, 3, 7]}
  - {options: {num_groups: 1, num_channels: 4, affine: false}, input: [3, 4]}
bench: {options: {num_groups: 32, num_channels: 256}, input: [4, 256, 32, 32]}
reference: torch.nn.GroupNorm
