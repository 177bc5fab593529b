format: 1
module: AvgPool{dims}d
common: _AvgPoolNd
doc: |
  Averages sliding windows over the spatial axes. The batch axis may be left out.

  An axis of n elements gives (n + 2 * padding - kernel_size) // stride + 1 windows. With ceil_mode the
  division rounds up, and the part of a window beyond the padding never counts towards its divisor.
options:
  kernel_size: {type: sizes, doc: Size of the window.}
  stride: {type: sizes | None, default_from: kernel_size, doc: Distance between windows.}
  padding: {type: sizes, default: 0, doc: "Zeros on both sides, at most half a window."}
  ceil_mode: {type: bool, default: false, doc: Keep a last window that overhangs the edge.}
  count_include_pad: {type: bool, default: true, doc: Count the padding in each window's divisor.}
functional: avg_pool{dims}d
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output:
    - "*batch"
    - C
    - >-
      *[min((n + 2 * p - k + (s - 1) * ceil_mode) // s, (n + p - 1) // s) + 1 for n, k, s, p in
      zip(spatial, expand(kernel_size, dims), expand(stride, dims), expand(padding, dims))]
repr: [kernel_size, stride, padding]
examples:
  - {options: {kernel_size: 2}, input: [2, 3, "*[6] * dims"]}
  - {options: {kernel_size: 3, stride: 1, padding: 1, count_include_pad: false}, input: [2, "*[5] * dims"]}
  - {options: {kernel_size: 4, stride: 3, padding: 1, ceil_mode: true}, input: [1, 2, "*[6] * dims"]}
bench: {options: {kernel_size: 2}, input: [16, 64, "*[[3136], [56, 56], [4, 28, 28]][dims - 1]"]}
reference: torch.nn.AvgPool{dims}d
variants:
  - dims: [1]
    options:
      kernel_size: {expand: true}
      stride: {expand: true}
      padding: {expand: true}
    forward:
      operator: >-
        avg_pool.avg_pool(input, dims=dims, kernel_size=kernel_size, stride=stride, padding=padding,
        ceil_mode=ceil_mode, count_include_pad=count_include_pad)
  - dims: [2, 3]
    options:
      divisor_override: {type: int | None, default: null, doc: Divide every window's sum by this.}
    forward:
      operator: >-
        avg_pool.avg_pool(input, dims=dims, kernel_size=kernel_size, stride=stride, padding=padding,
        ceil_mode=ceil_mode, count_include_pad=count_include_pad, divisor_override=divisor_override)
