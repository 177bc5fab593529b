format: 1
module: ReLU6
include: [_inplace.yaml]
doc: Limits each element to the range from 0 to 6.
attributes: {min_val: "0.0", max_val: "6.0"}
forward:
  before: |
    if not input.is_floating_point():
        return (input.clamp_ if inplace else input.clamp)(0, 6)
  formula:
    value: clamp(input, 0, 6)
    # The derived one would pass a gradient at the limits themselves.
    derivatives: {input: (input > 0) & (input < 6)}
functional: relu6(input, inplace=False)
examples:
  - {input: {shape: [3, 7], range: [-3, 9]}}
reference: torch.nn.ReLU6
differences: [It is not a subclass of Hardtanh.]
