format: 1
lazy_exports:
  specnn.nn.utils:
    specnn_runtime._nn.utils.weight_norm: [hooked_weight_norm as weight_norm, remove_weight_norm]
    specnn_runtime._nn.utils.spectral_norm: [hooked_spectral_norm as spectral_norm, remove_spectral_norm]
    specnn_runtime._nn.utils.vectors: [parameters_to_vector, vector_to_parameters]
  specnn.nn.utils.parametrize:
    specnn_runtime._nn.utils.parametrize:
      [ParametrizationList, cached, is_parametrized, register_parametrization, remove_parametrizations,
       transfer_parametrizations_and_params, type_before_parametrizations]
  specnn.nn.utils.parametrizations:
    specnn_runtime._nn.utils.orthogonal: [orthogonal]
    specnn_runtime._nn.utils.weight_norm: [weight_norm]
    specnn_runtime._nn.utils.spectral_norm: [spectral_norm]
  specnn.nn.modules.utils:
    specnn_runtime._nn.utils.sizes: [_ntuple, _single, _pair, _triple]
  specnn.utils.checkpoint:
    specnn_runtime._nn.utils.checkpointing: [checkpoint, checkpoint_sequential]
  specnn:
    specnn_runtime._tensor.autocast: [autocast, is_autocast_enabled, get_autocast_dtype]
