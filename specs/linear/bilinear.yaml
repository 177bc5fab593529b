format: 1
module: Bilinear
doc: |
  Computes input1 @ weight[k] @ input2 + bias[k] for each output feature k.

  Parameters start uniform within 1 / sqrt(in1_features).
options:
  in1_features: {type: int, min: 1, at: construction, doc: Size of the first input's last axis.}
  in2_features: {type: int, doc: Size of the second input's last axis.}
  out_features: {type: int, doc: Size of the output's last axis.}
  bias: {type: bool, default: true, doc: Learn a bias.}
attributes:
  _bound: 1 / sqrt(in1_features)
parameters:
  weight: {shape: [out_features, in1_features, in2_features], init: "uniform(-_bound, _bound)"}
  bias: {shape: [out_features], init: "uniform(-_bound, _bound)", when: bias}
checks:
  - require: >-
      input1.shape[:-1] == input2.shape[:-1] and weight.ndim == 3
      and weight.shape[1:] == input1.shape[-1:] + input2.shape[-1:]
    at: call
    raises: RuntimeError
    message: >-
      expected inputs (*, I) and (*, J) and a weight (K, I, J), got {tuple(input1.shape)}, {tuple(input2.shape)}
      and {tuple(weight.shape)}
  - require: bias is None or (bias.shape, bias.dtype) == (weight.shape[:1], weight.dtype)
    at: call
    raises: RuntimeError
    message: "expected a bias of {len(weight)} values in {weight.dtype}, got shape {tuple(bias.shape)} in {bias.dtype}"
forward:
  inputs: {input1: ["*batch", I], input2: ["*", J]}
  output: ["*batch", out_features]
  compose: |
    halfway = F.linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2])
    product = specnn.matmul(input1.unsqueeze(-2), halfway.mT).squeeze(-2)
    product if bias is None else product + bias
functional: bilinear(input1, input2, weight, bias=None)
repr: [in1_features, in2_features, out_features, "bias={bias is not None}"]
examples:
  - {options: {in1_features: 3, in2_features: 2, out_features: 4}, input1: [2, 3, 3], input2: [2, 3, 2]}
  - {options: {in1_features: 2, in2_features: 3, out_features: 1, bias: false}, input1: [2], input2: [3]}
bench: {options: {in1_features: 128, in2_features: 128, out_features: 64}, input1: [256, 128], input2: [256, 128]}
reference: torch.nn.Bilinear
