# What `torch` has beyond specnn's own names, when specnn stands in for it. See docs/standing-in.md.
format: 1
torch:
  torch:
    exports:
      builtins: [max as sym_max, min as sym_min, sum as sym_sum, int as sym_int, float as sym_float]
      operator: [not_ as sym_not]
      specnn_runtime._checkpoint.files: [save_torch_zip as save]
      specnn_runtime._standin.eager:
        [cond, sym_ite, _check, _check_is_size, _check_value, _check_with, _check_tensor_all,
         _check_tensor_all_with, _check_tensor_all as _assert_async, unchanged as _disable_dynamo]
      specnn_runtime._standin.foreach:
        [_foreach_abs, _foreach_abs_, _foreach_add, _foreach_add_, _foreach_addcdiv, _foreach_addcdiv_,
         _foreach_addcmul, _foreach_addcmul_, _foreach_clamp_max, _foreach_clamp_max_, _foreach_clamp_min,
         _foreach_clamp_min_, _foreach_copy_, _foreach_div, _foreach_div_, _foreach_exp, _foreach_exp_,
         _foreach_lerp, _foreach_lerp_, _foreach_log, _foreach_log_, _foreach_max, _foreach_maximum,
         _foreach_maximum_, _foreach_minimum, _foreach_minimum_, _foreach_mul, _foreach_mul_, _foreach_neg,
         _foreach_neg_, _foreach_norm, _foreach_pow, _foreach_pow_, _foreach_reciprocal, _foreach_reciprocal_,
         _foreach_rsqrt, _foreach_rsqrt_, _foreach_sign, _foreach_sign_, _foreach_sqrt, _foreach_sqrt_,
         _foreach_sub, _foreach_sub_, _foreach_zero_]
      specnn_runtime._standin.library: [ops]
      specnn_runtime._standin.miscellany:
        [get_device_module, _sample_dirichlet, _shape_as_tensor, _softmax_backward_data]
      specnn_runtime._standin.serialization: [load]
      specnn_runtime._standin.version: [__version__]
      specnn_runtime._tensor.placement: [contiguous_format as legacy_contiguous_format]
    placeholders:
      [Event, Graph, Node, ScriptModule, Stream, SymBool, SymFloat, SymInt, Value, complex32, qint8, qint32, quint8,
       quint4x2]
  torch._C:
    exports:
      specnn: [Generator, Size, device, dtype, Tensor as _TensorBase, Tensor as TensorBase]
      specnn_runtime._standin.eager:
        [nothing as _get_tracing_state, nothing as _log_api_usage_once, never as _are_functorch_transforms_active]
      specnn_runtime._standin.library: [DispatchKey, DispatchKey as DispatchKeySet]
      specnn_runtime._standin.miscellany: [cpu_device as _get_accelerator]
      specnn_runtime._tensor.overriding:
        [DisableTorchFunction, DisableTorchFunctionSubclass, never_overrides as _disabled_torch_function_impl]
    placeholders: [Graph, Node, ScriptFunction, ScriptModule, Value, _ExcludeDispatchKeyGuard]
  torch._C._nn:
    mirrors: specnn.nn.functional
    exports:
      specnn_runtime._tensor.functions.conversion: [parse_to as _parse_to]
  torch._custom_ops: {placeholders: [get_ctx]}
  torch._tensor:
    exports: {specnn: [Tensor]}
  torch._tensor_str:
    exports:
      specnn_runtime._tensor.printing: [printoptions, set_printoptions]
  torch.functional: {mirrors: specnn}
  torch.hub:
    exports:
      specnn_runtime._standin.hub:
        [HASH_REGEX, download_url_to_file, get_dir, load_state_dict_from_url, set_dir, _get_torch_home]
      tqdm: [tqdm]
      urllib.parse: [urlparse]
    placeholders: [help, list, load]
  torch.library:
    exports:
      specnn_runtime._standin.library:
        [CustomOpDef, Library, custom_op, define, register_autograd, register_fake, register_kernel,
         register_kernel as impl, register_fake as impl_abstract]
    placeholders: [get_ctx, infer_schema, opcheck, triton_op, wrap_triton]
  torch.masked:
    exports:
      specnn_runtime._standin.masked: [mean, std, sum, var]
  torch.multiprocessing:
    mirrors: multiprocessing
    exports:
      specnn_runtime._standin.processes:
        [ProcessContext, ProcessExitedException, ProcessRaisedException, spawn, start_processes]
      specnn_runtime._standin.eager: [nothing as set_sharing_strategy]
  torch.serialization:
    exports:
      specnn_runtime._checkpoint.files: [save_torch_zip as save]
      specnn_runtime._standin.serialization: [load]
  torch.torch_version:
    exports:
      specnn_runtime._standin.version: [TorchVersion, __version__]
  torch.types:
    exports:
      builtins: [bool as _bool, float as _float, int as _int]
      specnn: [Tensor, device as _device, dtype as _dtype]
      specnn_runtime._standin.miscellany: [Number, Sizes as _size]
      specnn_runtime._tensor.placement: [DeviceLike as Device]
  torch.version:
    exports:
      specnn_runtime._standin.activation: [VERSION as __version__]
    values: {cuda: null, debug: false, git_version: null, hip: null, rocm: null, xpu: null}
