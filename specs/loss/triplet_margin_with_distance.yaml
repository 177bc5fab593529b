format: 1
module: TripletMarginWithDistanceLoss
include: [_reduction.yaml, _triplet.yaml]
doc: "`max(0, margin + d(anchor, positive) - d(anchor, negative))`, for any distance `d`."
options:
  distance_function: {type: callable | None, default: null, keyword_only: true, doc: The distance. None is the Euclidean one.}
  margin: {keyword_only: true}
  swap: {keyword_only: true}
  reduction: {keyword_only: true}
constructors: [[distance_function, margin, swap]]
factory: false
submodules:
  distance_function: nn.PairwiseDistance() if distance_function is None else distance_function
forward:
  compose: |
    distance = F.pairwise_distance if distance_function is None else distance_function
    near = distance(anchor, positive)
    far = distance(anchor, negative)
    if swap:
        far = specnn.minimum(far, distance(positive, negative))
    functions.losses.reduced((margin + near - far).clamp_min(0), reduction)
functional: >-
  triplet_margin_with_distance_loss(anchor, positive, negative, *, distance_function=None, margin=1.0, swap=False,
  reduction='mean')
reference: torch.nn.TripletMarginWithDistanceLoss
