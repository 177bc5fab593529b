format: 1
exports:
  specnn.backends.mkldnn:
    specnn_runtime._kernels.convolution.switch: [enabled, flags, is_available]
