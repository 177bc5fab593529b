format: 1
module: Upsample
doc: Resizes the one, two or three axes after the batch and the channels. See `interpolate` for the modes.
include: [_size.yaml]
options:
  mode: {type: str, default: nearest, doc: How values between samples are found.}
  align_corners:
    type: bool | None
    default: null
    doc: Match the centres of the corner pixels instead of their outer edges. Only for the blending modes.
  recompute_scale_factor:
    type: bool | None
    default: null
    doc: Place samples by the ratio of the rounded sizes instead of by `scale_factor`.
functionals:
  interpolate:
    signature: >-
      (input: tensor, size: int | ints | None = None, scale_factor: float | floats | None = None, mode='nearest',
      align_corners: bool | None = None, recompute_scale_factor: bool | None = None, antialias=False)
    doc: |
      Resizes the axes after the batch and the channels to `size`, or by `scale_factor`.

      Modes `nearest`, `nearest-exact` and `area` take 3D to 5D input. The blending modes are `linear` for 3D,
      `bilinear`, `bicubic` and `lanczos` for 4D, and `trilinear` for 5D. `antialias` widens the 4D filters when
      shrinking, and `lanczos` requires it.
    compose: >-
      functions.interpolation.interpolate(input, size, scale_factor, mode, align_corners, recompute_scale_factor,
      antialias)
  upsample:
    signature: (input, size=None, scale_factor=None, mode='nearest', align_corners=None)
    doc: The old name of `interpolate`.
    compose: F.interpolate(input, size, scale_factor, mode, align_corners)
  upsample_nearest:
    signature: (input, size=None, scale_factor=None)
    doc: The old name of `interpolate` with mode `nearest`.
    compose: F.interpolate(input, size, scale_factor)
  upsample_bilinear:
    signature: (input, size=None, scale_factor=None)
    doc: The old name of `interpolate` with mode `bilinear` and aligned corners.
    compose: F.interpolate(input, size, scale_factor, 'bilinear', True)
examples:
  - {options: {scale_factor: 2}, input: [2, 2, 5]}
  - {options: {size: [3, 7], mode: bicubic}, input: [1, 2, 5, 4]}
  - {options: {scale_factor: 1.5, mode: trilinear, align_corners: true}, input: [1, 2, 2, 3, 4]}
bench: {options: {scale_factor: 2, mode: bilinear}, input: [4, 32, 64, 64]}
reference: torch.nn.Upsample
differences:
  - uint8 images are blended in float32 and rounded once.
  - The gradient of mode nearest always follows the pixels that were picked; torch's can name others when a fractional scale_factor keeps or doubles a size.
  - Antialiasing to a width of 1 gives each row its own value; torch repeats the first.
