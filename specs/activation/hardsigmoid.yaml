format: 1
module: Hardsigmoid
include: [_inplace.yaml]
doc: A ramp from 0 at -3 to 1 at 3, flat on both sides.
forward:
  formula:
    value: clamp(input + 3, 0, 6) * (1 / 6)
    # The derived one would pass a gradient at the limits themselves.
    derivatives: {input: "where(abs(input) < 3, 1 / 6, 0)"}
functional: hardsigmoid(input, inplace=False)
repr: []
examples:
  - {input: {shape: [3, 7], range: [-5, 5]}}
reference: torch.nn.Hardsigmoid
