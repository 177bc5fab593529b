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
