format: 1
tensor:
  methods:
    specnn_runtime._tensor.autograd:
      [tensor_backward as backward, register_hook, register_post_accumulate_grad_hook, retain_grad]
exports:
  specnn.autograd:
    specnn_runtime._tensor.autograd: [backward, grad]
    specnn_runtime._tensor.custom: [Function, FunctionCtx]
