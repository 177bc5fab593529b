format: 1
tensor:
  methods:
    specnn_runtime._tensor.subclasses: [as_subclass, _make_subclass]
    specnn_runtime._tensor.numpy_protocols:
      [to_array as __array__, array_ufunc as __array_ufunc__, array_function as __array_function__]
exports:
  specnn.overrides:
    specnn_runtime._tensor.overriding:
      [has_torch_function, has_torch_function_variadic, has_torch_function_variadic as has_torch_function_unary,
       handle_torch_function, TorchFunctionMode]
    specnn_runtime._tensor.subclasses: [is_tensor_like]
lazy_exports:
  specnn:
    specnn_runtime._tensor.overriding: [DisableTorchFunction, DisableTorchFunctionSubclass]
