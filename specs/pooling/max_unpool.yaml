format: 1
module: MaxUnpool{dims}d
common: _MaxUnpoolNd
dims: [1, 2, 3]
doc: Puts pooled maxima back where they were found, with zeros everywhere else.
options:
  kernel_size: {type: sizes, expand: true, doc: Size of the pooling window.}
  stride: {type: sizes | None, default_from: kernel_size, expand: true, doc: Step between windows.}
  padding: {type: sizes, default: 0, expand: true, doc: Padding that the pooling added.}
functional: max_unpool{dims}d(input, indices, kernel_size, stride=None, padding=0, output_size=None)
forward:
  inputs:
    input: ["*batch", C, "*spatial"]
    indices: ["*batch", C, "*spatial"]
    output_size: {type: ints | None, default: null, doc: "The size before pooling, which a stride makes ambiguous."}
  output: >-
    [*batch, C, *(output_size[-dims:] if output_size else
    [(n - 1) * s + k - 2 * p for n, k, s, p in zip(spatial, kernel_size, stride, padding)])]
  operator: >-
    max_pool.max_unpool(input, indices, dims=dims, kernel_size=kernel_size, stride=stride, padding=padding,
    output_size=output_size)
examples:
  - {when: dims == 1, options: {kernel_size: 2}, input: [1, 2], indices: {values: [[1, 2]], dtype: int64}}
  - {when: dims == 2, options: {kernel_size: 2}, input: [1, 1, 2], indices: {values: [[[5, 2]]], dtype: int64}}
  - {when: dims == 3, options: {kernel_size: 2}, input: [1, 1, 1, 2], indices: {values: [[[[9, 2]]]], dtype: int64}}
  - options: {kernel_size: 3}
    input: [2, 3, "*[1] * dims"]
    indices: {shape: [2, 3, "*[1] * dims"], dtype: int64, range: [0, 3]}
    gradients: false  # Random indices repeat, and as in torch, an overwritten value still gets a gradient.
bench:
  options: {kernel_size: 2}
  input: [8, 32, "*[[2048], [48, 48], [8, 16, 16]][dims - 1]"]
  indices: {shape: [8, 32, "*[[2048], [48, 48], [8, 16, 16]][dims - 1]"], dtype: int64, range: [0, 4096]}
reference: torch.nn.MaxUnpool{dims}d
differences: ["An input of the wrong rank, or with an empty axis, raises RuntimeError; torch raises several types."]
