format: 1
options:
  dim:
    type: int | None
    default: null
    doc: The axis to normalise. None is deprecated, and means 0 for input of 0, 1 or 3 axes and 1 otherwise.
functional: "{function}(input, dim=None, _stacklevel=3, dtype: dtype | None = None)"
forward:
  inputs: {input: ["*"]}
  output: input.shape
  before: |
    if dim is None:
        dim = functions.softmax.implied_dim('{function}', input.ndim, _stacklevel)
variants:
  - module: Softmax
    doc: Turns scores into probabilities along one axis, as `exp(x) / sum(exp(x))`.
    constants: {function: softmax}
    forward: {compose: "specnn.softmax(input, dim, dtype)"}
    reference: torch.nn.Softmax
  - module: LogSoftmax
    doc: Turns scores into log-probabilities along one axis, as `x - log(sum(exp(x)))`.
    constants: {function: log_softmax}
    forward: {compose: "specnn.log_softmax(input, dim, dtype)"}
    reference: torch.nn.LogSoftmax
  - module: Softmin
    doc: Turns costs into probabilities along one axis, as `softmax(-x)`.
    constants: {function: softmin}
    forward: {compose: "specnn.softmax(-input, dim, dtype)"}
    reference: torch.nn.Softmin
examples:
  - {options: {dim: -1}, input: [3, 21]}
  - {options: {dim: 1}, input: [2, 3, 19]}
bench:
  - {options: {dim: -1}, input: [64, 128, 128]}
  - {options: {dim: 1}, input: [8, 21, 64, 64]}
