format: 1
module: AdaptiveLogSoftmaxWithLoss
doc: |
  A cheap softmax loss over many classes that are numbered from the most frequent to the least.

  A head scores the classes below the first cutoff and one entry for each later cluster of classes. Each cluster
  has a narrower tail of its own. It returns (output, loss): each target's log-probability, and the mean loss.
options:
  in_features: {type: int, doc: Features of the input.}
  n_classes: {type: int, doc: How many classes there are.}
  cutoffs: {type: ints, doc: "The first class of each cluster, in increasing order."}
  div_value: {type: float, default: 4.0, doc: Each tail is this many times narrower than the one before.}
  head_bias: {type: bool, default: false, doc: Learn a bias in the head.}
checks:
  - {require: div_value != 0, raises: ZeroDivisionError, message: div_value must not be 0}
  - {require: abs(div_value) <= 2 ** 31, message: "div_value must be at most 2 ** 31, got {div_value}"}
  - require: >-
      len(cutoffs) > 0
      and all(0 < low < high and int(low) == low for low, high in zip(cutoffs, [*cutoffs, n_classes][1:]))
    message: "cutoffs must be whole numbers that increase from 1 to {n_classes - 1}, got {cutoffs}"
  - require: target_.ndim <= 1 and input_.ndim == target_.ndim + 1 and input_.shape[:-1] == target_.shape
    at: forward
    raises: RuntimeError
    message: >-
      expected an input (N, C) and a target (N), or (C) and (), got {tuple(input_.shape)} and {tuple(target_.shape)}
attributes:
  _edges: "[int(edge) for edge in [*cutoffs, n_classes]]"
  shortlist_size: _edges[0]
  n_clusters: len(cutoffs)
  head_size: shortlist_size + n_clusters
  _widths: "[int(in_features // div_value ** (cluster + 1)) for cluster in range(n_clusters)]"
submodules:
  head: nn.Linear(in_features, head_size, head_bias, dtype=dtype)
  tail: >-
    nn.ModuleList([nn.Sequential(nn.Linear(in_features, width, False, dtype=dtype),
    nn.Linear(width, high - low, False, dtype=dtype)) for width, low, high in zip(_widths, _edges, _edges[1:])])
forward:
  inputs: {input_: ["*batch", C], target_: ["*"]}
  output: {output: target_.shape, loss: []}
  compose: functions.adaptive_softmax.target_loss(input_, target_, head, tail, _edges)
methods:
  reset_parameters:
    doc: Draws the head and the tails anew.
    body: |
      for layer in [head, *[layer for cluster in tail for layer in cluster]]:
          layer.reset_parameters()
  log_prob:
    doc: Returns the log-probability of every class, as (N, n_classes).
    signature: "(input: tensor) -> tensor"
    body: return functions.adaptive_softmax.all_classes(input, head, tail, shortlist_size)
  predict:
    doc: Returns each row's most probable class. The tails run only for rows whose best entry in the head is a cluster.
    signature: "(input: tensor) -> tensor"
    body: |
      best = head(input).argmax(1)
      unsure = best >= shortlist_size
      if unsure.any():
          best[unsure] = self.log_prob(input[unsure]).argmax(1)
      return best
repr: []
examples:
  - options: {in_features: 8, n_classes: 9, cutoffs: [2, 5], div_value: 2.0, head_bias: true}
    input_: [4, 8]
    target_: {values: [0, 3, 8, 5], dtype: int64}
bench:
  options: {in_features: 256, n_classes: 20000, cutoffs: [1000, 5000]}
  input_: [512, 256]
  target_: {shape: [512], dtype: int64, range: [0, 20000]}
reference: torch.nn.AdaptiveLogSoftmaxWithLoss
differences: [The attribute cutoffs stays as it was given. torch appends n_classes to it.]
