format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.inspection: [is_inference]
exports:
  specnn.amp:
    specnn_runtime._tensor.autocast: [autocast]
    specnn_runtime._portability.scaling: [GradScaler, is_autocast_available]
    specnn_runtime._portability.custom_autocast: [custom_fwd, custom_bwd]
  specnn.amp.grad_scaler:
    specnn_runtime._portability.scaling: [GradScaler]
  specnn.backends.cpu:
    specnn_runtime._portability.switches: [get_cpu_capability]
  specnn.backends.cuda:
    specnn_runtime._portability.cuda: [is_available as is_built]
    specnn_runtime._portability.switches:
      [matmul, flags as sdp_kernel, enable_gpu_kernel as enable_flash_sdp, enable_gpu_kernel as enable_math_sdp,
       enable_gpu_kernel as enable_mem_efficient_sdp, enable_gpu_kernel as enable_cudnn_sdp]
  specnn.backends.cudnn:
    specnn_runtime._portability.cuda: [is_available, version]
    specnn_runtime._portability.switches: [enabled, benchmark, deterministic, allow_tf32, fp32_precision, flags]
  specnn.backends.mkl:
    specnn_runtime._portability.cuda: [is_available]
  specnn.backends.mps:
    specnn_runtime._portability.cuda: [is_available, is_available as is_built]
  specnn.compiler:
    specnn_runtime._portability.compiling:
      [compile, ignore as disable, unchanged as allow_in_graph, unchanged as assume_constant_result, reset,
       reset as cudagraph_mark_step_begin, set_stance, is_scripting as is_compiling,
       is_scripting as is_dynamo_compiling, is_scripting as is_exporting]
  specnn.cpu.amp:
    specnn_runtime._portability.scaling: [cpu_autocast as autocast]
  specnn.cuda:
    specnn_runtime._portability.cuda:
      [is_available, is_available as is_initialized, is_available as is_bf16_supported, device_count, empty_cache,
       is_available as is_current_stream_capturing, manual_seed_all, manual_seed_all as manual_seed,
       get_rng_state_all, memory_allocated, memory_allocated as max_memory_allocated,
       memory_allocated as memory_reserved, memory_allocated as max_memory_reserved, needs_gpu as current_device,
       needs_gpu as set_device, needs_gpu as synchronize, needs_gpu as current_stream, needs_gpu as mem_get_info,
       needs_gpu as get_device_name, needs_gpu as get_device_capability, needs_gpu as get_device_properties,
       needs_gpu as reset_peak_memory_stats, Stream, Stream as Event, Stream as CUDAGraph, Stream as FloatTensor,
       Stream as LongTensor, OutOfMemoryError]
  specnn.cuda.amp:
    specnn_runtime._portability.scaling: [cuda_autocast as autocast, CudaGradScaler as GradScaler]
    specnn_runtime._portability.custom_autocast: [custom_fwd, custom_bwd]
  specnn.jit:
    specnn_runtime._portability.compiling:
      [unchanged as script, unchanged as trace, unchanged as trace_module, unchanged as freeze,
       unchanged as optimize_for_inference, unchanged as script_if_tracing, unchanged as _script_if_tracing,
       unchanged as _overload_method, unchanged as interface, is_scripting, is_tracing, ignore,
       ignore as unused, ignore as export, annotate, Final, ScriptModule, ScriptFunction, save, load]
  specnn.testing:
    specnn_runtime._portability.testing: [assert_close]
  specnn.utils.data.dataloader:
    specnn_runtime._data.collation: [default_collate, default_convert]
    specnn_runtime._data.loader: [DataLoader]
    specnn_runtime._data.worker_process: [get_worker_info]
  specnn.utils.data.dataset:
    specnn_runtime._data.datasets:
      [Dataset, IterableDataset, TensorDataset, StackDataset, Subset, ConcatDataset, ChainDataset, random_split]
  specnn.utils.data.sampler:
    specnn_runtime._data.samplers:
      [Sampler, SequentialSampler, RandomSampler, SubsetRandomSampler, WeightedRandomSampler, BatchSampler]
  specnn.utils.dlpack:
    specnn_runtime._portability.tensors: [to_dlpack]
    specnn_runtime._tensor.functions.creation: [from_dlpack]
lazy_exports:
  specnn:
    specnn_runtime._portability.compiling: [compile, _assert]
    specnn_runtime._portability.cuda: [OutOfMemoryError]
    specnn_runtime._portability.scaling: [GradScaler]
    specnn_runtime._portability.switches:
      [use_deterministic_algorithms, are_deterministic_algorithms_enabled,
       is_deterministic_algorithms_warn_only_enabled, set_float32_matmul_precision, get_float32_matmul_precision,
       set_num_interop_threads, get_num_interop_threads, set_flush_denormal, get_deterministic_debug_mode]
    specnn_runtime._portability.tensors: [set_default_tensor_type, typename, to_dlpack]
    specnn_runtime._tensor.functions.inspection: [get_device]
  specnn.nn:
    specnn_runtime._portability.parallel: [DataParallel]
  specnn.nn.init:
    specnn_runtime._nn.init:
      [constant_ as constant, uniform_ as uniform, normal_ as normal, orthogonal_ as orthogonal,
       xavier_uniform_ as xavier_uniform, xavier_normal_ as xavier_normal, kaiming_uniform_ as kaiming_uniform,
       kaiming_normal_ as kaiming_normal]
  specnn.nn.parallel:
    specnn_runtime._portability.parallel: [DataParallel]
  specnn.random:
    specnn_runtime._portability.switches: [fork_rng]
  specnn.utils:
    specnn_runtime._portability.tensors: [swap_tensors]
  specnn.utils.data:
    specnn_runtime._data.datasets: [StackDataset]
