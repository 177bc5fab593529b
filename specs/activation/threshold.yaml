format: 1
module: Threshold
include: [_inplace.yaml]
doc: Replaces each element that does not exceed a threshold.
options:
  threshold: {type: float, doc: Elements above it are kept.}
  value: {type: float, doc: What the others become.}
constructors: [[threshold, value]]
forward:
  before: |
    if not input.is_floating_point():
        return (input.masked_fill_ if inplace else input.masked_fill)(input <= int(threshold), value)
  formula: where(input <= threshold, value, input)
functional: threshold(input, threshold, value, inplace=False)
inplace_functional: threshold_(input, threshold, value)
repr: [threshold, value, {show: inplace, when: inplace}]
examples:
  - {options: {threshold: 0.1, value: 20.0}, input: [3, 7]}
bench: {options: {threshold: 0.1, value: 20.0}}
reference: torch.nn.Threshold
