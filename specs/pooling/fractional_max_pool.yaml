format: 1
module: FractionalMaxPool{dims}d
common: _FractionalMaxPoolNd
dims: [2, 3]
doc: Takes the maxima of windows whose random steps shrink the input by a factor that need not be whole.
options:
  kernel_size: {type: sizes, expand: true, doc: Size of the window.}
  output_size: {type: sizes | None, default: null, expand: true, doc: Size of the output.}
  output_ratio:
    type: float | floats | None
    default: null
    convert: None if output_ratio is None else expand(output_ratio, dims)
    doc: Size of the output as a fraction of the input's.
  return_indices: {type: bool, default: false, doc: Also return each maximum's flat position in its channel.}
  _random_samples:
    type: tensor | None
    default: null
    doc: Fixed numbers from 0 to 1 in place of random ones, of shape (N, C, {dims}).
buffers:
  _random_samples: {value: _random_samples}
checks:
  - {require: output_size is not None or output_ratio is not None, at: [construction, call],
     message: expected output_size or output_ratio}
  - {require: output_size is None or output_ratio is None, message: "expected output_size or output_ratio, not both"}
  - {require: "all(0 < ratio < 1 for ratio in expand(output_ratio, dims))", when: output_ratio is not None,
     message: "output_ratio must lie between 0 and 1, got {output_ratio}"}
  - {require: "all(size > 0 for size in expand(kernel_size, dims))", when: dims == 3, message: "kernel_size must be positive, got {kernel_size}"}
  - {require: input.ndim > dims, at: call, raises: IndexError, message: "expected {dims + 1}D or {dims + 2}D input, got {input.ndim}D"}
  - {require: "len(expand(output_ratio, dims)) == dims", when: output_size is None, at: call,
     message: "output_ratio must be one number or {dims}, got {output_ratio}"}
  - {require: "all(abs(ratio) < 2 ** 31 for ratio in expand(output_ratio, dims))", when: output_size is None, at: call,
     message: "output_ratio must lie between 0 and 1, got {output_ratio}"}
functional: >-
  fractional_max_pool{dims}d(input, kernel_size, output_size=None, output_ratio=None, return_indices=False,
  _random_samples=None)
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output:
    output: ["*batch", C, "*(output_size or [int(n * ratio) for n, ratio in zip(spatial, output_ratio)])"]
    indices: {shape: output, dtype: int64, when: return_indices}
  before: |
    if output_size is None:
        output_size = [int(n * ratio) for n, ratio in zip(input.shape[-dims:], expand(output_ratio, dims))]
    if _random_samples is None:
        _random_samples = specnn.rand(prod(input.shape[:-dims - 1]), input.shape[-dims - 1], dims, dtype=input.dtype)
  operator: >-
    adaptive_pool.fractional_max_pool(input, _random_samples, dims=dims, kernel_size=kernel_size,
    output_size=output_size)
  after: output if return_indices else output[0]
functionals:
  fractional_max_pool{dims}d_with_indices:
    signature: >-
      (input, kernel_size, output_size=None, output_ratio=None, return_indices=False, _random_samples=None) -> any
    doc: "`fractional_max_pool{dims}d`, which returns the indices whatever `return_indices` says."
    compose: F.fractional_max_pool{dims}d(input, kernel_size, output_size, output_ratio, True, _random_samples)
repr: []
examples:
  - options: {kernel_size: 2, output_ratio: 0.6, _random_samples: {shape: [2, 2, dims], range: [0, 1]}}
    input: [2, 2, "*[5] * dims"]
bench: {options: {kernel_size: 2, output_ratio: 0.7}, input: [8, 32, "*[[64, 64], [16, 16, 16]][dims - 2]"]}
reference: torch.nn.FractionalMaxPool{dims}d
