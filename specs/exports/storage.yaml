format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.memory: [as_strided, as_strided_, as_strided_scatter, resize_as_]
  methods:
    specnn_runtime._tensor.functions.memory: [new_empty_strided, set_, is_set_to, resize_, pin_memory, is_pinned]
    specnn_runtime._tensor.storage: [untyped_storage, storage, storage_offset]
    specnn_runtime._tensor.sharing: [share_memory_, is_shared]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.memory:
      [as_strided_copy, empty_strided, empty_permuted, frombuffer, from_file, asarray]
    specnn_runtime._tensor.storage: [UntypedStorage, TypedStorage, is_storage]
  specnn.nn.utils:
    specnn_runtime._nn.utils.skipping: [skip_init]
