options:
  size: {type: int | ints | None, default: null, doc: The output's spatial size.}
  scale_factor:
    type: float | floats | None
    default: null
    convert: functions.interpolation.as_floats(scale_factor)
    doc: What multiplies the spatial size. Give this or `size`.
functional: false
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: >-
    [N, C, *(expand(size, len(spatial)) if size is not None
    else [int(n * factor) for n, factor in zip(spatial, expand(scale_factor, len(spatial)))])]
  compose: F.interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor)
repr:
  - {show: scale_factor, when: scale_factor is not None}
  - {show: size, when: scale_factor is None}
  - "mode={mode!r}"
examples:
  - {options: {scale_factor: 2}, input: [2, 2, 3, 4]}
  - {options: {size: [3, 7]}, input: [1, 2, 5, 4]}
differences: ["`name` is libtorch's method, not torch's string."]
bench: {options: {scale_factor: 2}, input: [4, 32, 64, 64]}
