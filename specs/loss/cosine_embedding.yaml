format: 1
module: CosineEmbeddingLoss
include: [_loss.yaml]
doc: One less the cosine between two vectors where the target is 1, and its excess over the margin where the target is -1.
options:
  margin: {type: float, default: 0.0, doc: The cosine below which unlike pairs cost nothing.}
constructors: [[margin, size_average, reduce]]
checks:
  - require: target.ndim < 2 and input1.ndim == input2.ndim == target.ndim + 1
    at: call
    raises: RuntimeError
    message: >-
      expected inputs [N, D] with a target [N], or inputs [D] with a target [],
      got {list(input1.shape)}, {list(input2.shape)} and {list(target.shape)}
forward:
  inputs: {input1: [N, D], input2: [N, D], target: [N]}
  output: target.shape if reduction == 'none' else ()
  before: |
    first, second = specnn.broadcast_tensors(input1, input2)
  formula:
    axes: {first: ["*batch", D], second: ["*batch", D]}
    output: ["*batch"]
    value: sum(first * second, D) / sqrt((sum(first ** 2, D) + 1e-12) * (sum(second ** 2, D) + 1e-12))
  after: >-
    functions.losses.reduced(
    specnn.where(target == 1, 1 - output, specnn.where(target == -1, (output - margin).clamp_min(0), 0)), reduction)
functional: cosine_embedding_loss(input1, input2, target, margin=0, size_average=None, reduce=None, reduction='mean')
examples:
  - {options: {margin: -0.2}, input1: [4, 7], input2: [4, 7], target: {values: [1, -1, -1, 1]}}
bench: {input1: [1024, 768], input2: [1024, 768], target: {shape: [1024], dtype: int64, range: [-1, 2]}}
reference: torch.nn.CosineEmbeddingLoss
