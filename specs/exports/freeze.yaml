format: 1
lazy_exports:
  specnn:
    specnn_runtime._freeze.frozen: [FrozenModel, freeze]
