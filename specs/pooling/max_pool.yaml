format: 1
module: MaxPool{dims}d
common: _MaxPoolNd
dims: [1, 2, 3]
doc: |
  Takes the maximum of each window. Padding never wins, and NaN always does.

  The batch axis may be left out.
options_class: MaxPoolOptions
options:
  kernel_size: {type: sizes, doc: Size of the window.}
  stride: {type: sizes | None, default_from: kernel_size, doc: Step between windows.}
  padding: {type: sizes, default: 0, doc: "Added on both sides, at most half of the window."}
  dilation: {type: sizes, default: 1, doc: Step between the elements of a window.}
  return_indices: {type: bool, default: false, doc: Also return each maximum's flat position in its channel.}
  ceil_mode: {type: bool, default: false, doc: Keep a last window that overhangs the end.}
functional: max_pool{dims}d(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False)
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output:
    output: >-
      [*batch, C, *[min((n + 2 * p - d * (k - 1) - 1 + (s - 1) * ceil_mode) // s, (n + p - 1) // s) + 1
      for n, k, s, p, d in zip(spatial, expand(kernel_size, dims), expand(stride, dims),
      expand(padding, dims), expand(dilation, dims))]]
    indices: {shape: output, dtype: int64, when: return_indices}
  before: |
    if return_indices:
        return operators.max_pool.max_pool_with_indices(
            input, dims=dims, kernel_size=kernel_size, stride=stride, padding=padding, dilation=dilation,
            ceil_mode=ceil_mode)
  operator: >-
    max_pool.max_pool(input, dims=dims, kernel_size=kernel_size, stride=stride, padding=padding,
    dilation=dilation, ceil_mode=ceil_mode)
functionals:
  max_pool{dims}d_with_indices:
    signature: >-
      (input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False) -> any
    doc: "`max_pool{dims}d`, which returns the indices whatever `return_indices` says."
    compose: F.max_pool{dims}d(input, kernel_size, stride, padding, dilation, ceil_mode, True)
repr: [kernel_size, stride, padding, dilation, ceil_mode]
examples:
  - {options: {kernel_size: 3, stride: 2, padding: 1}, input: [2, 2, "*[5] * dims"]}
  - {options: {kernel_size: 2, dilation: 2, ceil_mode: true, return_indices: true}, input: [2, "*[6] * dims"]}
bench: {options: {kernel_size: 3, stride: 2, padding: 1}, input: [8, 32, "*[[8192], [112, 112], [16, 32, 32]][dims - 1]"]}
reference: torch.nn.MaxPool{dims}d
differences: [A dilated window that misses the input has index -1 and passes no gradient.]
