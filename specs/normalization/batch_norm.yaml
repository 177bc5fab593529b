format: 1
module: BatchNorm{dims}d
include: [_running_statistics.yaml]
doc: |
  Normalises each channel over the batch and the spatial axes.

  The output is (input - mean) / sqrt(variance + eps) * weight + bias. Training uses the batch's mean and
  biased variance, and moves running_mean and running_var towards the mean and the unbiased variance.
  Eval mode uses the running statistics, if there are any. The weight starts at 1 and the bias at 0.
common: _BatchNorm
options_class: BatchNormOptions
options:
  momentum: {doc: The newest batch's share of the running statistics. None gives all batches equal shares.}
  affine: {default: true}
  track_running_stats: {default: true}
methods:
  _check_input_dim:  # Subclasses of _BatchNorm override it, as in torch.
    signature: (input)
    checks:
      - require: input.ndim == dims + 2 or (dims == 1 and input.ndim == 2)
        message: "expected {'2D or 3' if dims == 1 else dims + 2}D input, got {input.ndim}D"
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: input.shape
  setup: |
    self._check_input_dim(input)
    if not training:
        training = running_mean is None and running_var is None
    elif not track_running_stats:
        running_mean = None
        running_var = None
    elif num_batches_tracked is not None:
        num_batches_tracked.add_(1)
        if momentum is None:
            momentum = 1 / float(num_batches_tracked)
    if momentum is None:
        momentum = 0.0
  before: |
    if not training:
        return operators.batch_norm.batch_norm_inference(input, weight, bias, running_mean, running_var, eps=eps)
  operator: batch_norm.batch_norm_training(input, weight, bias, running_mean, running_var, momentum=momentum, eps=eps)
functional: "batch_norm(input, running_mean, running_var, weight=None, bias=None, training=False, momentum: float = 0.1, eps=1e-5)"
lazy: {module: "LazyBatchNorm{dims}d", infer: {num_features: "input.shape[1]"}}
examples:
  - {options: {num_features: 3}, input: [2, 3, "*[5] * dims"]}
  - {options: {num_features: 3, eps: 0.5}, input: [2, 3, "*[5] * dims"], mode: eval}
  - {options: {num_features: 5, momentum: null, affine: false}, input: [6, 5, "*[2] * dims"]}
  - {when: dims == 1, options: {num_features: 19, bias: false}, input: [7, 19]}
bench:
  - {options: {num_features: 64}, input: [16, 64, "*[[784], [28, 28], [4, 14, 14]][dims - 1]"]}
reference: torch.nn.BatchNorm{dims}d
