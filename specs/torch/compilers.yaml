# torch's tracers, compilers, exporters and profilers. None is ever at work, so marks for them change nothing.
format: 1
torch:
  torch._dynamo:
    exports:
      specnn_runtime._standin.eager:
        [unchanged as allow_in_graph, unchanged as assume_constant_result, unchanged as disable,
         unchanged as disallow_in_graph, never as is_compiling, nothing as graph_break, nothing as mark_dynamic,
         nothing as mark_static, nothing as mark_static_address, nothing as maybe_mark_dynamic, nothing as reset]
    placeholders: [OptimizedModule, explain, export, optimize]
  torch._dynamo._trace_wrapped_higher_order_op:
    exports:
      # It lets vmap index with a batch of positions. Ours takes them one at a time.
      contextlib: [nullcontext as TransformGetItemToIndex]
  torch._dynamo.config:
    values: {cache_size_limit: 8, recompile_limit: 8, suppress_errors: false}
  torch._dynamo.eval_frame: {placeholders: [OptimizedModule]}
  torch._dynamo.utils:
    exports:
      specnn_runtime._standin.eager: [never as is_compile_supported]
  torch._higher_order_ops.associative_scan: {placeholders: [associative_scan]}
  torch._inductor.config: {}
  torch._subclasses: {placeholders: [FakeTensor, FakeTensorMode]}
  torch._subclasses.fake_tensor: {placeholders: [FakeTensor, FakeTensorMode]}
  torch.ao.quantization:
    placeholders:
      [DeQuantStub, QConfig, QuantStub, convert, fuse_modules, fuse_modules_qat, get_default_qconfig, prepare,
       prepare_qat, quantize_dynamic]
  torch.autograd.profiler:
    exports:
      specnn_runtime._standin.eager: [record_function]
    placeholders: [profile]
  torch.export: {placeholders: [Dim, ExportedProgram, export, load, save]}
  torch.fx:
    exports:
      specnn_runtime._standin.eager: [unchanged as wrap]
    placeholders: [Graph, GraphModule, Interpreter, Node, Proxy, Tracer, Transformer, symbolic_trace]
  torch.fx._symbolic_trace:
    exports:
      specnn_runtime._standin.eager: [never as is_fx_tracing, never as is_fx_symbolic_tracing]
  torch.fx.experimental.symbolic_shapes:
    exports:
      builtins: [bool as guard_or_false, bool as guard_or_true, bool as statically_known_true]
    placeholders: [free_symbols, free_unbacked_symbols]
  torch.fx.graph_module:
    values: {_USER_PRESERVED_ATTRIBUTES_KEY: _user_preserved_attributes}
    placeholders: [GraphModule, _CodeOnlyModule, _copy_attr]
  torch.fx.node: {placeholders: [Argument, Node, Target, map_arg]}
  torch.fx.proxy: {placeholders: [Proxy]}
  torch.jit.annotations:
    mirrors: typing
    placeholders: [BroadcastingList1, BroadcastingList2, BroadcastingList3]
  torch.onnx:
    exports:
      specnn_runtime._standin.eager: [never as is_in_onnx_export, nothing as register_custom_op_symbolic]
    placeholders: [ONNXProgram, export]
  torch.onnx.operators:
    exports:
      specnn_runtime._standin.miscellany: [_shape_as_tensor as shape_as_tensor]
  torch.onnx.symbolic_helper:
    exports:
      specnn_runtime._standin.eager: [marker as parse_args]
  torch.onnx.symbolic_opset9: {}
  torch.onnx.symbolic_opset11: {}
  torch.profiler:
    exports:
      specnn_runtime._standin.eager: [record_function]
    placeholders: [ProfilerAction, ProfilerActivity, profile, schedule, tensorboard_trace_handler]
  torch.utils._python_dispatch:
    exports:
      specnn_runtime._standin.eager: [never as is_traceable_wrapper_subclass]
    placeholders: [TorchDispatchMode]
  torch.utils.cpp_extension:
    values: {CUDA_HOME: null, ROCM_HOME: null}
    placeholders: [BuildExtension, CppExtension, CUDAExtension, load, load_inline]
  torch.utils.flop_counter: {placeholders: [FlopCounterMode]}
