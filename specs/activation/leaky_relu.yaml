format: 1
module: LeakyReLU
include: [_inplace.yaml]
doc: Scales the negative elements and keeps the others.
options:
  negative_slope: {type: float, default: 0.01, doc: The factor for negative elements.}
constructors: [[negative_slope]]
forward:
  formula:
    - when: inplace and negative_slope >= 0  # the output shows the input's sign, so no copy is needed
      value: where(input > 0, input, input * negative_slope)
      derivatives: {input: "where(output > 0, 1, negative_slope)"}
    - value: where(input > 0, input, input * negative_slope)
functional: leaky_relu(input, negative_slope=0.01, inplace=False)
inplace_functional: leaky_relu_(input, negative_slope=0.01)
repr: [negative_slope, {show: inplace, when: inplace}]
examples:
  - {options: {negative_slope: 0.2}, input: [3, 7]}
reference: torch.nn.LeakyReLU
