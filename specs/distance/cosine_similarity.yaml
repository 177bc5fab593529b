format: 1
module: CosineSimilarity
doc: The cosine of the angle between vectors along an axis. The inputs broadcast.
options:
  dim: {type: int, default: 1, doc: The axis of the vectors.}
  eps: {type: float, default: 1e-8, min: 0, at: call, raises: RuntimeError, doc: The least length that a vector is taken to have.}
forward:
  inputs: {x1: ["*"], x2: ["*"]}
  output: ["*[size for axis, size in enumerate(x1.shape) if axis != dim % x1.ndim]"]
  compose: |
    x1, x2 = specnn.broadcast_tensors(x1, x2)
    lengths = [x.norm(2, dim) for x in (x1, x2)]
    first, second = [length + (eps - length.detach()).clamp_min(0) for length in lengths]
    innermost = x1.ndim > 0 and dim in (-1, x1.ndim - 1)
    (operators.distance.inner(x1, x2) if innermost else (x1 * x2).sum(dim)) / first / second
functional: cosine_similarity(x1, x2, dim=1, eps=1e-8)
repr: []
pretty_print: [dim, eps]
examples:
  - {x1: [4, 7], x2: [4, 7]}
  - {options: {dim: -1}, x1: [2, 4, 7], x2: [7]}
bench: {x1: [1024, 768], x2: [1024, 768]}
reference: torch.nn.CosineSimilarity
