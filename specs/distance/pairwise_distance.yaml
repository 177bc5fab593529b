format: 1
module: PairwiseDistance
doc: The norm of `x1 - x2 + eps` along the last axis.
options:
  p: {type: float, default: 2.0, doc: The order of the norm.}
  eps: {type: float, default: 1e-6, doc: Added to each difference.}
  keepdim: {type: bool, default: false, doc: Keep the last axis with size 1.}
methods:
  norm: {kind: property, doc: torch's name for `p`., body: return p}
forward:
  inputs: {x1: ["*"], x2: ["*"]}
  output: x1.shape[:-1] + ((1,) if keepdim else ())
  formula: x1 - x2 + eps
  after: output.norm(p, -1, keepdim)
functional: pairwise_distance(x1, x2, p=2.0, eps=1e-6, keepdim=False)
functionals:
  pdist:
    signature: "(input: tensor, p=2)"
    doc: The `p`-norm of the difference of each pair of rows, in the order of a distance matrix's upper triangle.
    checks:
      - {require: input.ndim == 2 and p >= 0, at: call, raises: RuntimeError,
         message: "expected a 2D input and p of at least 0, got {input.ndim}D and {p}"}
    compose: |
      first, second = specnn.triu_indices(len(input), len(input), 1)
      (input[first] - input[second]).norm(p, 1)
repr: []
pretty_print: [p, eps, keepdim]
examples:
  - {x1: [4, 7], x2: [4, 7]}
  - {options: {p: 1.5, keepdim: true}, x1: [4, 7], x2: [7]}
bench: {x1: [1024, 768], x2: [1024, 768]}
reference: torch.nn.PairwiseDistance
