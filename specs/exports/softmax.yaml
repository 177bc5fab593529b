format: 1
exports:
  specnn:
    specnn_runtime._tensor.functions.softmax: [log_softmax, softmax]
