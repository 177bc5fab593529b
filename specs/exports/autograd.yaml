format: 1
tensor:
  methods:
    specnn_runtime._tensor.autograd:
      [tensor_backward as backward, register_hook, register_post_accumulate_grad_hook, retain_grad]
exports:
  specnn.autograd:
    specnn_runtime._tensor.autograd: [backward, grad, Variable]
    specnn_runtime._tensor.custom: [Function, FunctionCtx]
    specnn_runtime._tensor.anomaly: [detect_anomaly, set_detect_anomaly]
    specnn_runtime._tensor.modes: [no_grad, enable_grad, set_grad_enabled, inference_mode]
  specnn.autograd.function:
    specnn_runtime._tensor.custom: [Function, FunctionCtx, once_differentiable]
  specnn.autograd.graph:
    specnn_runtime._tensor.graph: [Node]
    specnn_runtime._tensor.saving: [saved_tensors_hooks, save_on_cpu]
  specnn:
    specnn_runtime._tensor.anomaly: [is_anomaly_enabled, is_anomaly_check_nan_enabled]
lazy_exports:
  specnn:
    specnn_runtime._func.mapping: [vmap]
  specnn.autograd:
    specnn_runtime._func.checking: [gradcheck, gradgradcheck, GradcheckError]
  specnn.autograd.functional:
    specnn_runtime._func.functional: [jacobian, hessian, vjp, jvp, vhp, hvp]
  specnn.func:
    specnn_runtime._func.transforms: [grad, grad_and_value, vjp, jvp, linearize, jacrev, jacfwd, hessian]
    specnn_runtime._func.mapping: [vmap]
    specnn_runtime._func.stateless: [functional_call, stack_module_state]
  specnn.nn.utils.stateless:
    specnn_runtime._func.stateless: [functional_call]
