format: 1
module: Hardswish
include: [_inplace.yaml]
doc: The input times a ramp from 0 at -3 to 1 at 3.
forward:
  formula:
    value: input * (clamp(input + 3, 0, 6) * (1 / 6))
    # The derived one would differ from torch's at -3 and 3.
    derivatives: {input: "where(input <= -3, 0, where(input < 3, input * (1 / 3) + 0.5, 1))"}
functional: hardswish(input, inplace=False)
repr: []
examples:
  - {input: {shape: [3, 7], range: [-5, 5]}}
reference: torch.nn.Hardswish
