format: 1
include: [_size.yaml]
variants:
  - module: UpsamplingNearest2d
    doc: Resizes images by repeating or dropping pixels.
    attributes: {mode: "'nearest'", align_corners: "None", recompute_scale_factor: "None"}
    reference: torch.nn.UpsamplingNearest2d
  - module: UpsamplingBilinear2d
    doc: Resizes images by bilinear blending, with the centres of the corner pixels aligned.
    attributes: {mode: "'bilinear'", align_corners: "True", recompute_scale_factor: "None"}
    reference: torch.nn.UpsamplingBilinear2d
differences: [It is not a subclass of Upsample.]
