format: 1
lazy_exports:
  specnn:
    specnn_runtime._export.library: [export_library]
