format: 1
exports:
  specnn.nn:
    specnn_runtime._nn.uninitialized: [UninitializedBuffer, UninitializedParameter]
  specnn.nn.parameter:
    specnn_runtime._nn.uninitialized: [UninitializedBuffer, UninitializedParameter, is_lazy]
    specnn_runtime._tensor: [Parameter]
