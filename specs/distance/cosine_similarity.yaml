format: 1
module: CosineSimilarity
doc: The cosine of the angle between vectors along an axis. The inputs broadcast.
options:
  dim: {type: int, default: 1, doc: The axis of the vectors.}
  eps: {type: float, default: 1e-8, min: 0, at: call, raises: RuntimeError, doc: The least length that a vector is taken to have.}
forward:
  inputs: {x1: ["*"], x2: ["*"]}
  output: ["*[size for axis, size in enumerate(x1.shape) if axis != dim % x1.ndim]"]
  before: |
    x1, x2 = specnn.broadcast_tensors(x1, x2)
    first, shape = functions.axes.around(x1, dim)
    second, shape = functions.axes.around(x2, dim)
  formula:
    axes: {first: [A, D, B], second: [A, D, B]}
    output: [A, B]
    let:  # As in torch, a length has no gradient at zero, and raising it to `eps` does not stop its gradient.
      square1: sum(first ** 2, D)
      square2: sum(second ** 2, D)
      length1: where(square1 == 0, 0, sqrt(square1))
      length2: where(square2 == 0, 0, sqrt(square2))
    value: >-
      sum(first * second, D)
      / (length1 + detach(maximum(eps - length1, 0))) / (length2 + detach(maximum(eps - length2, 0)))
  after: output.reshape(shape)
functional: cosine_similarity(x1, x2, dim=1, eps=1e-8)
repr: []
pretty_print: [dim, eps]
examples:
  - {x1: [4, 7], x2: [4, 7]}
  - {options: {dim: -1}, x1: [2, 4, 7], x2: [7]}
bench: {x1: [1024, 768], x2: [1024, 768]}
reference: torch.nn.CosineSimilarity
