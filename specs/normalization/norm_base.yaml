format: 1
module: _NormBase
include: [_running_statistics.yaml]
abstract: true
dims: null
base: null
doc: The base of the batch and instance norms. It holds the parameters and the running statistics.
options:
  affine: {default: true}
  track_running_stats: {default: true}
