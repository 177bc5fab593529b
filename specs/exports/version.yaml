format: 1
lazy_exports:
  specnn:
    specnn_runtime._version: [__version__]
