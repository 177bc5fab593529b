format: 1
module: SyncBatchNorm
include: [_running_statistics.yaml]
dims: null
base: _BatchNorm
doc: |
  Batch normalisation with the statistics of every rank's batch together.

  In training, each rank must call it and its backward pass; the ranks' batches may differ in size. In eval
  mode, or without other ranks, it is BatchNorm for any number of spatial axes.
options:
  momentum: {doc: The newest batch's share of the running statistics. None gives all batches equal shares.}
  affine: {default: true}
  track_running_stats: {default: true}
  process_group: {type: any, default: null, doc: "None or group.WORLD, which both mean every rank."}
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: input.shape
  setup: self._check_input_dim(input)
  before: |
    share = 0.0 if momentum is None else momentum
    if training and track_running_stats and num_batches_tracked is not None:
        num_batches_tracked.add_(1)
        if momentum is None:
            share = 1 / float(num_batches_tracked)
    mean = running_mean if track_running_stats or not training else None
    variance = running_var if track_running_stats or not training else None
    if not (training and functions.sync_batch_norm.has_other_ranks(process_group)):
        return F.batch_norm(input, mean, variance, weight, bias, training or mean is None, share, eps)
  operator: sync_batch_norm.sync_batch_norm(input, weight, bias, mean, variance, momentum=share, eps=eps)
functional: false
methods:
  _check_input_dim:
    signature: (input)
    checks: [{require: input.ndim >= 2, message: "expected at least 2D input, got {input.ndim}D"}]
  convert_sync_batchnorm:
    kind: classmethod
    doc: Returns the model with each BatchNorm layer replaced by a SyncBatchNorm that has the same tensors.
    signature: "(module: module, process_group: any = None) -> any"
    body: |
      kinds = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d)
      return functions.sync_batch_norm.converted(module, kinds, cls, process_group)
examples:
  - {options: {num_features: 3}, input: [2, 3, 5, 5]}
  - {options: {num_features: 3, eps: 0.5}, input: [2, 3, 5], mode: eval}
  - {options: {num_features: 5, momentum: null, affine: false}, input: [6, 5]}
bench:
  - {options: {num_features: 64}, input: [16, 64, 28, 28]}
reference: torch.nn.SyncBatchNorm
differences: ["It synchronises on the CPU, over MPI. There are no process groups smaller than the whole job."]
