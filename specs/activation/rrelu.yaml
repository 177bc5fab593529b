format: 1
module: RReLU
include: [_inplace.yaml]
doc: A leaky ReLU whose slope is drawn for each element in training, and is the middle of its range otherwise.
options:
  lower: {type: float, default: 0.125, doc: The least slope.}
  upper: {type: float, default: 0.3333333333333333, doc: The greatest slope.}
constructors: [[lower, upper]]
checks:
  - {require: lower <= upper, at: call, raises: RuntimeError, message: "lower must not exceed upper, got {lower} and {upper}"}
forward:
  compose: |
    if not training:
        return F.leaky_relu(input, (lower + upper) / 2, inplace)
    slopes = specnn.empty_like(input).uniform_(lower, upper)
    factors = specnn.where(input > 0, 1.0, slopes)
    input.mul_(factors) if inplace else input * factors
functional: rrelu(input, lower=0.125, upper=0.3333333333333333, training=False, inplace=False)
inplace_functional: rrelu_(input, lower=0.125, upper=0.3333333333333333, training=False)
repr: [lower, upper, {show: inplace, when: inplace}]
examples:
  - {input: [3, 7], mode: eval}
reference: torch.nn.RReLU
