format: 1
module: NLLLoss
include: [_loss.yaml, _class_weights.yaml]
doc: |
  The negative of the input's log probability for each target class.

  Classes lie along axis 1, or axis 0 of an input without a batch. A mean divides by the total weight of the targets.
options:
  ignore_index: {type: int, default: -100, doc: A target that adds nothing to the loss or its gradient.}
constructors: [[weight, size_average, ignore_index, reduce]]
forward:
  inputs: {input: [N, C, "*places"], target: [N, "*places"]}
  output: input.shape[:1] + input.shape[2:] if reduction == 'none' and input.ndim > 1 else ()
  operator: cross_entropy.nll_loss(input, target, weight, ignore_index=ignore_index, reduction=reduction)
  after: null
functional: nll_loss(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean')
examples:
  - {input: [5, 7], target: {shape: [5], dtype: int64, range: [0, 7]}}
  - options: {weight: {shape: [3], range: [0.5, 2]}, ignore_index: 1, reduction: none}
    input: [2, 3, 4, 5]
    target: {shape: [2, 4, 5], dtype: int64, range: [0, 3]}
bench: {input: [1024, 1000], target: {shape: [1024], dtype: int64, range: [0, 1000]}}
reference: torch.nn.NLLLoss
variants:
  - {}
  - module: CrossEntropyLoss
    doc: |
      The cross entropy between the softmax of the input and the target.

      Classes lie along axis 1, or axis 0 of an input without a batch. The target holds class indices, or has the
      input's shape and holds probabilities. With indices the softmax is never stored, and a mean divides by the
      total weight of the targets.
    options:
      label_smoothing:
        {type: float, default: 0.0, max: 1, at: call, raises: RuntimeError, doc: The part of the target that is spread evenly over the classes.}
    forward:
      before: |
        if input.shape == target.shape:
            axis = functions.losses.class_axis_of_probabilities(input, target, weight, ignore_index)
            return functions.losses.soft_nll(F.log_softmax(input, axis), target, weight, reduction, label_smoothing)
      operator: >-
        cross_entropy.cross_entropy(input, target, weight, ignore_index=ignore_index, reduction=reduction,
        label_smoothing=label_smoothing)
    functional: >-
      cross_entropy(input, target, weight=None, size_average=None, ignore_index=-100, reduce=None, reduction='mean',
      label_smoothing=0.0)
    examples:
      - {input: [5, 7], target: {shape: [5], dtype: int64, range: [0, 7]}}
      - options: {weight: {shape: [3], range: [0.5, 2]}, ignore_index: 1, label_smoothing: 0.1, reduction: none}
        input: [2, 3, 4, 5]
        target: {shape: [2, 4, 5], dtype: int64, range: [0, 3]}
      - {options: {label_smoothing: 0.1}, input: [5, 7], target: {shape: [5, 7], range: [0, 1]}}
    reference: torch.nn.CrossEntropyLoss
