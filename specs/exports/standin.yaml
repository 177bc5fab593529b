format: 1
lazy_exports:
  specnn:
    specnn_runtime._standin.activation: [as_torch]
