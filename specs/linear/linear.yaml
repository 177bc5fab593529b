format: 1
module: Linear
doc: |
  An affine map of the last axis: `input @ weight.T + bias`.

  The weight and the bias start uniform within `1 / sqrt(in_features)` of zero.
options:
  in_features: {type: int, min: 0, at: construction, raises: RuntimeError, doc: Size of the input's last axis.}
  out_features: {type: int, min: 0, at: construction, raises: RuntimeError, doc: Size of the output's last axis.}
  bias: {type: bool, default: true, doc: Learn a shift.}
attributes:
  _bound: 1 / sqrt(in_features) if in_features else 0
parameters:
  weight: {shape: [out_features, in_features], init: kaiming_uniform(a=sqrt(5))}
  bias: {shape: [out_features], init: "uniform(-_bound, _bound)", when: bias}
forward:
  inputs: {input: ["*batch", H]}
  output: ["*batch", out_features]
  operator: matmul.linear(input, weight, bias)
functional: linear(input, weight, bias=None)
lazy: {module: LazyLinear, infer: {in_features: "input.shape[-1]"}}
repr: [in_features, out_features, "bias={bias is not None}"]
examples:
  - {options: {in_features: 5, out_features: 3}, input: [2, 4, 5]}
  - {options: {in_features: 19, out_features: 7, bias: false}, input: [19]}
bench: {options: {in_features: 384, out_features: 1536}, input: [128, 384]}
reference: torch.nn.Linear
differences:
  - "`F.linear` takes a weight of two axes and a bias with one value for each output feature, and broadcasts neither."
  - On x86, subnormal numbers in a matrix product count as zero.
