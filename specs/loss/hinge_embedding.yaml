format: 1
module: HingeEmbeddingLoss
include: [_loss.yaml, _pair.yaml]
doc: The input where the target is 1, and how far it falls short of the margin where the target is -1.
options:
  margin: {type: float, default: 1.0, doc: The distance that unlike pairs should reach.}
constructors: [[margin, size_average, reduce]]
forward:
  formula:
    value: where(target != -1, input, 0) + where((target == 1) | (input > margin), 0, margin - input)
    derivatives: {target: null}
functional: hinge_embedding_loss(input, target, margin=1.0, size_average=None, reduce=None, reduction='mean')
examples:
  - {input: [2, 2], target: {values: [[1, -1], [-1, -1]]}}
reference: torch.nn.HingeEmbeddingLoss
