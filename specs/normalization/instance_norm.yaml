format: 1
module: InstanceNorm{dims}d
include: [_running_statistics.yaml]
doc: |
  Normalises each channel of each sample over its spatial axes.

  The output is (input - mean) / sqrt(variance + eps) * weight + bias, with the biased variance. The batch
  axis may be left out. Running statistics follow the average over the batch, and eval mode then uses them.
common: _InstanceNorm
options_class: InstanceNormOptions
options:
  momentum: {doc: The newest batch's share of the running statistics. None counts as 0.}
  affine: {default: false}
  track_running_stats: {default: false}
methods:  # Subclasses of _InstanceNorm override the first two, as in torch.
  _get_no_batch_dim: {signature: () -> int, body: return dims + 1}
  _check_input_dim:
    signature: (input)
    checks:
      - require: input.ndim == dims + 1 or input.ndim == dims + 2
        message: "expected {dims + 1}D or {dims + 2}D input, got {input.ndim}D"
  _check_channels:
    signature: (input)
    checks:
      - require: input.shape[-self._get_no_batch_dim()] == num_features
        when: affine
        message: "expected num_features={num_features} channels, got input {list(input.shape)}"
      - require: input.shape[-self._get_no_batch_dim()] == num_features
        warns: UserWarning
        message: "num_features={num_features} differs from the channels of the input {list(input.shape)}"
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output: input.shape
  setup: |
    self._check_input_dim(input)
    self._check_channels(input)
    use_input_stats = training or not track_running_stats
    if momentum is None:
        momentum = 0.0
    if input.ndim == self._get_no_batch_dim():
        batch = input.unsqueeze(0)
        return F.instance_norm(batch, running_mean, running_var, weight, bias, use_input_stats, momentum, eps).squeeze(0)
  before: |
    if not use_input_stats:
        return operators.batch_norm.batch_norm_inference(input, weight, bias, running_mean, running_var, eps=eps, name='instance_norm')
  operator: group_norm.instance_norm(input, weight, bias, running_mean, running_var, momentum=momentum, eps=eps)
functional: "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, use_input_stats=True, momentum: float = 0.1, eps=1e-5)"
lazy:
  module: LazyInstanceNorm{dims}d
  infer: {num_features: "input.shape[1]"}
  defaults: {affine: true, track_running_stats: true}
examples:
  - {options: {num_features: 3}, input: [2, 3, "*[5] * dims"]}
  - {options: {num_features: 3, affine: true, track_running_stats: true}, input: [3, "*[4] * dims"]}
  - {options: {num_features: 2, affine: true, track_running_stats: true}, input: [2, 2, "*[3] * dims"], mode: eval}
bench: {options: {num_features: 64, affine: true}, input: [4, 64, "*[[4096], [64, 64], [16, 16, 16]][dims - 1]"]}
reference: torch.nn.InstanceNorm{dims}d
