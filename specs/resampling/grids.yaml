format: 1
functionals:
  grid_sample:
    signature: >-
      (input: tensor, grid: tensor, mode='bilinear', padding_mode='zeros', align_corners: bool | None = None)
    doc: |
      Reads an (N, C, H, W) or (N, C, D, H, W) input at the points of `grid`, whose last axis holds x, y and perhaps z.

      -1 and 1 are the outer edges of the input, or with `align_corners` the centres of its corner pixels.
      `mode` is `bilinear`, `nearest` or, for images, `bicubic`. `padding_mode` is `zeros`, `border` or `reflection`.
    checks:
      - {require: "mode in ('bilinear', 'nearest', 'bicubic')", at: call,
         message: "mode must be bilinear, nearest or bicubic, got {mode!r}"}
      - {require: "padding_mode in ('zeros', 'border', 'reflection')", at: call,
         message: "padding_mode must be zeros, border or reflection, got {padding_mode!r}"}
      - require: >-
          input.ndim in (4, 5) and grid.ndim == input.ndim and len(grid) == len(input)
          and grid.shape[-1] == input.ndim - 2 and min(input.shape[2:]) > 0
        at: call
        raises: RuntimeError
        message: >-
          expected a non-empty input (N, C, H, W) with a grid (N, h, w, 2), or the same with a third axis, got
          {list(input.shape)} and {list(grid.shape)}
      - {require: mode != 'bicubic' or input.ndim == 4, at: call, raises: RuntimeError, message: bicubic needs a 4D input}
      - {require: input.is_floating_point() and grid.dtype == input.dtype, at: call, raises: RuntimeError,
         message: "expected input and grid of one floating dtype, got {input.dtype} and {grid.dtype}"}
    compose: functions.grids.sample(input, grid, mode, padding_mode, bool(align_corners))
  affine_grid:
    signature: "(theta: tensor, size: ints, align_corners: bool | None = None)"
    doc: The grid for `grid_sample` that maps an output of shape `size` through the matrices `theta`, (N, 2, 3) or (N, 3, 4).
    checks:
      - {require: "len(size) in (4, 5)", at: call, raises: NotImplementedError, message: "size must have 4 or 5 values, got {size}"}
      - {require: min(size) > 0, at: call, message: "size must be positive, got {size}"}
      - require: theta.is_floating_point() and theta.shape == (size[0], len(size) - 2, len(size) - 1)
        at: call
        message: "expected floats of shape {[size[0], len(size) - 2, len(size) - 1]}, got {theta.dtype} {list(theta.shape)}"
    compose: functions.grids.affine(theta, size[2:], bool(align_corners))
