format: 1
lazy_exports:
  specnn.nn:
    specnn_runtime._functions.linear_cross_entropy: [LinearCrossEntropyOptions]
