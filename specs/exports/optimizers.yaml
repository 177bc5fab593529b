format: 1
lazy_exports:
  specnn.optim:
    specnn_runtime._optim.adam_variants: [Adamax, NAdam, RAdam, SparseAdam]
    specnn_runtime._optim.adaptive: [Adadelta, Adagrad, ASGD, Rprop]
    specnn_runtime._optim.lbfgs: [LBFGS]
    specnn_runtime._optim.matrices: [Adafactor, Muon]
  specnn.optim.swa_utils:
    specnn_runtime._optim.averaging:
      [AveragedModel, SWALR, update_bn, get_ema_avg_fn, get_ema_multi_avg_fn, get_swa_avg_fn, get_swa_multi_avg_fn]
