format: 1
exports:
  specnn.nn:
    specnn_runtime._nn.containers: [ModuleDict, ModuleList, Sequential]
    specnn_runtime._nn.members: [Buffer]
    specnn_runtime._nn.module: [Module]
    specnn_runtime._nn.parameter_containers: [ParameterDict, ParameterList]
    specnn_runtime._tensor: [Parameter]
  specnn.nn.init:
    specnn_runtime._nn.init:
      [calculate_gain, constant_, dirac_, eye_, kaiming_normal_, kaiming_uniform_, normal_, ones_, orthogonal_,
       sparse_, trunc_normal_, uniform_, xavier_normal_, xavier_uniform_, zeros_, _calculate_correct_fan,
       _calculate_fan_in_and_fan_out]
lazy_exports:
  specnn.nn.modules.module:
    specnn_runtime._nn.module: [Module]
    specnn_runtime._nn.state: [IncompatibleKeys as _IncompatibleKeys]
    specnn_runtime._nn.global_hooks:
      [register_module_forward_pre_hook, register_module_forward_hook, register_module_full_backward_pre_hook,
       register_module_full_backward_hook, register_module_parameter_registration_hook,
       register_module_buffer_registration_hook, register_module_module_registration_hook,
       _global_forward_pre_hooks, _global_forward_hooks, _global_backward_pre_hooks, _global_backward_hooks]
  specnn.nn.parameter:
    specnn_runtime._nn.members: [Buffer]
  specnn.utils.hooks:
    specnn_runtime._nn.handles: [RemovableHandle]
