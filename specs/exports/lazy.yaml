format: 1
exports:
  specnn.nn:
    specnn_runtime._spec.lazy: [UninitializedBuffer, UninitializedParameter]
  specnn.nn.parameter:
    specnn_runtime._spec.lazy: [UninitializedBuffer, UninitializedParameter, is_lazy]
    specnn_runtime._tensor: [Parameter]
