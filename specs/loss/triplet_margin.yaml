format: 1
module: TripletMarginLoss
include: [_loss.yaml, _triplet.yaml]
doc: "`max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is the pairwise distance."
options:
  p: {type: float, default: 2.0, doc: The order of the norm.}
  eps: {type: float, default: 1e-6, doc: Added to each difference.}
constructors: [[margin, p, eps, swap, size_average, reduce]]
forward:
  compose: |
    far = F.pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = specnn.minimum(far, F.pairwise_distance(positive, negative, p, eps))
    functions.losses.reduced((margin + F.pairwise_distance(anchor, positive, p, eps) - far).clamp_min(0), reduction)
functional: >-
  triplet_margin_loss(anchor, positive, negative, margin=1.0, p=2, eps=1e-6, swap=False, size_average=None,
  reduce=None, reduction='mean')
reference: torch.nn.TripletMarginLoss
