format: 1
dims: [1, 2, 3]
base: _NormBase
options:
  num_features: {type: int, min: 0, raises: RuntimeError, doc: Channels in the input.}
  eps: {type: float, default: 1e-5, doc: Added to the variance.}
  momentum: {type: float | None, default: 0.1}
  affine: {type: bool, doc: Learn a scale and a shift for each channel.}
  track_running_stats: {type: bool, doc: Keep running statistics and use them in eval mode.}
  bias: {type: bool, default: true, keyword_only: true, doc: False learns the scale alone.}
parameters:
  weight: {shape: [num_features], init: ones, when: affine}
  bias: {shape: [num_features], init: zeros, when: affine and bias}
buffers:
  running_mean: {shape: [num_features], init: zeros, when: track_running_stats}
  running_var: {shape: [num_features], init: ones, when: track_running_stats}
  num_batches_tracked: {shape: [], init: zeros, dtype: int64, when: track_running_stats}
methods:
  reset_running_stats:
    doc: Forgets the running statistics and keeps the parameters.
    resets: [running_mean, running_var, num_batches_tracked]
repr: ["{num_features}", eps, momentum, affine, "bias={bias is not None}", track_running_stats]
pretty_print: ["{num_features}", eps, momentum, affine, track_running_stats]
