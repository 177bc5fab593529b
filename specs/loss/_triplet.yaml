# A loss that wants an anchor nearer to a positive example than to a negative one.
format: 1
options:
  margin: {type: float, default: 1.0, doc: How much nearer the positive example should be.}
  swap: {type: bool, default: false, doc: Measure the negative example from the positive one when that is nearer.}
checks:
  - {require: margin > 0, at: [construction, call], message: "margin must be positive, got {margin}"}
  - require: anchor.ndim == positive.ndim == negative.ndim
    at: call
    raises: RuntimeError
    message: "the inputs must have equally many axes, got {anchor.ndim}, {positive.ndim} and {negative.ndim}"
forward:
  inputs: {anchor: ["*batch", D], positive: ["*batch", D], negative: ["*batch", D]}
  output: anchor.shape[:-1] if reduction == 'none' else ()
  after: null
examples:
  - {anchor: [4, 7], positive: [4, 7], negative: [4, 7]}
  - {options: {swap: true, reduction: none}, anchor: [4, 7], positive: [4, 7], negative: [4, 7]}
bench: {anchor: [1024, 768], positive: [1024, 768], negative: [1024, 768]}
