format: 1
exports:
  specnn.optim:
    specnn_runtime._optim.optimizer: [Optimizer]
    specnn_runtime._optim.algorithms: [SGD, Adam, AdamW, RMSprop]
  specnn.optim.lr_scheduler:
    specnn_runtime._optim.scheduler:
      [LRScheduler, LRScheduler as _LRScheduler, SequentialLR, ChainedScheduler, ReduceLROnPlateau]
    specnn_runtime._optim.decay:
      [StepLR, MultiStepLR, ExponentialLR, ConstantLR, LinearLR, PolynomialLR, CosineAnnealingLR,
       LambdaLR, MultiplicativeLR]
    specnn_runtime._optim.cycles: [CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR]
  specnn.nn.utils:
    specnn_runtime._optim.clipping: [clip_grad_norm_, clip_grad_value_, get_total_norm, clip_grads_with_norm_]
  specnn.utils.data:
    specnn_runtime._data.datasets:
      [Dataset, IterableDataset, TensorDataset, Subset, ConcatDataset, ChainDataset, random_split]
    specnn_runtime._data.samplers:
      [Sampler, SequentialSampler, RandomSampler, SubsetRandomSampler, WeightedRandomSampler, BatchSampler]
    specnn_runtime._data.collation: [default_collate, default_convert]
    specnn_runtime._data.loader: [DataLoader]
    specnn_runtime._data.worker_process: [get_worker_info]
  specnn.serialization:
    specnn_runtime._checkpoint.allowed: [safe_globals, add_safe_globals, get_safe_globals, clear_safe_globals]
lazy_exports:
  specnn:
    specnn_runtime._checkpoint.files: [save, load]
    specnn_runtime._nn.summary: [summary]
