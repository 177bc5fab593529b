format: 1
module: LPPool{dims}d
common: _LPPoolNd
dims: [1, 2, 3]
doc: |
  Takes `sum(x ** p) ** (1 / p)` of each window.

  An infinite `p` gives the largest magnitude, or the smallest. Where the sum is 0, so is the gradient.
options_class: LPPoolOptions
options:
  norm_type: {type: float, doc: The power `p`.}
  kernel_size: {type: sizes, doc: Size of the window.}
  stride: {type: sizes | None, default: null, doc: Step between windows. None is the window's size.}
  ceil_mode: {type: bool, default: false, doc: Keep a last window that overhangs the end.}
functional: lp_pool{dims}d
checks:
  - {require: norm_type != 0, at: call, raises: ZeroDivisionError, message: norm_type must not be 0}
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output: >-
    [*batch, C, *[min((n - k + (s - 1) * ceil_mode) // s, (n - 1) // s) + 1
    for n, k, s in zip(spatial, expand(kernel_size, dims), expand(stride or kernel_size, dims))]]
  compose: |
    if abs(norm_type) == inf:
        sign = 1 if norm_type > 0 else -1
        return sign * operators.max_pool.max_pool(
            sign * input.abs(), dims=dims, kernel_size=kernel_size, stride=stride, padding=0, dilation=1,
            ceil_mode=ceil_mode)
    mean = F.avg_pool{dims}d(input ** norm_type, kernel_size, stride, 0, ceil_mode)
    operators.roots.root(mean, scale=prod(expand(kernel_size, dims)), exponent=1 / norm_type)
examples:
  - {options: {norm_type: 2, kernel_size: 2, ceil_mode: true}, input: [2, 2, "*[5] * dims"]}
  - {options: {norm_type: 1.5, kernel_size: 3, stride: 1}, input: {shape: [2, "*[4] * dims"], range: [0.5, 2]}}
bench: {options: {norm_type: 2, kernel_size: 2}, input: [8, 32, "*[[4096], [64, 64], [16, 16, 16]][dims - 1]"]}
reference: torch.nn.LPPool{dims}d
differences: ["In one dimension kernel_size may be a sequence of one int, which torch refuses."]
