format: 1
base: _DropoutNd
options_class: DropoutOptions
options:
  p: {type: float, default: 0.5, doc: The probability of being dropped.}
  inplace: {type: bool, default: false, doc: Write the result into the input.}
checks:
  - {require: not (p < 0 or p > 1), at: [construction, call], message: "p must be from 0 to 1, got {p}"}
  - {require: p >= 0, at: call, raises: RuntimeError, message: "p must be from 0 to 1, got {p}"}
forward:
  inputs: {input: ["*"]}
  output: input.shape
  before: |
    if not training or p == 0:
        return input
  inplace: inplace
differences: ["The same seed gives the same mask at any thread count, but not torch's mask."]
