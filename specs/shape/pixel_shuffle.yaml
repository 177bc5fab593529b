format: 1
forward:
  inputs: {input: ["*batch", C, H, W]}
differences: [An empty input follows the usual rule for shapes; torch may keep its shape or fail in backward.]
variants:
  - module: PixelShuffle
    doc: Spreads each group of `r * r` channels over squares of `r` by `r` pixels.
    options:
      upscale_factor: {type: int, doc: The factor `r`.}
    forward:
      output: ["*batch", C // upscale_factor ** 2, H * upscale_factor, W * upscale_factor]
      operator: shuffling.pixel_shuffle(input, factor=upscale_factor)
    examples:
      - {options: {upscale_factor: 2}, input: [2, 8, 2, 3]}
      - {options: {upscale_factor: 3}, input: [9, 2, 2]}
    bench: {options: {upscale_factor: 2}, input: [4, 64, 64, 64]}
    reference: torch.nn.PixelShuffle
  - module: PixelUnshuffle
    doc: Stacks each square of `r` by `r` pixels into `r * r` channels, undoing PixelShuffle.
    options:
      downscale_factor: {type: int, doc: The factor `r`.}
    forward:
      output: ["*batch", C * downscale_factor ** 2, H // downscale_factor, W // downscale_factor]
      operator: shuffling.pixel_unshuffle(input, factor=downscale_factor)
    examples:
      - {options: {downscale_factor: 2}, input: [2, 2, 4, 6]}
      - {options: {downscale_factor: 3}, input: [1, 6, 3]}
    bench: {options: {downscale_factor: 2}, input: [4, 16, 128, 128]}
    reference: torch.nn.PixelUnshuffle
