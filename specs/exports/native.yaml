format: 1
exports:
  specnn:
    specnn_runtime._native.launcher: [get_num_threads, set_num_threads]
    specnn_runtime._native.pool: [empty_cache]
