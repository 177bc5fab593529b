format: 1
module: LinearCrossEntropyLoss
include: [_reduction.yaml, _class_weights.yaml]
doc: |
  A linear layer whose output is the logits of a cross entropy.

  With `options`, class indices as targets and no `out_features`, only a few rows' logits exist at a time.
options:
  in_features: {type: int, doc: Features of the input.}
  num_classes: {type: int, doc: How many classes there are.}
  out_features: {type: ints, default: [], keyword_only: true, doc: "Further axes of the target, each place with its own logits."}
  bias: {type: bool, default: false, doc: Learn a bias in the linear layer.}
  ignore_index: {type: int | None, default: null, doc: A target that adds nothing to the loss. None means -100.}
  label_smoothing:
    {type: float, default: 0.0, min: 0, max: 1, at: construction, raises: RuntimeError, doc: The part of the target that is spread evenly over the classes.}
  options: {type: any, default: null, doc: "A LinearCrossEntropyOptions, or None to compute all logits at once."}
constructors:
  - [in_features, num_classes, out_features, bias, device, dtype, reduction, weight, ignore_index, label_smoothing, options]
submodules:
  linear: nn.Linear(in_features, num_classes * prod(out_features), bias, dtype=dtype)
checks:
  - {require: "weight is None or weight.shape == (num_classes,)", raises: RuntimeError,
     message: "weight must have shape [{num_classes}], got {list(weight.shape)}"}
  - require: input.ndim in (1, 2) and linear_weight.ndim >= 2 and input.shape[-1] == linear_weight.shape[-1]
    at: call
    raises: RuntimeError
    message: >-
      expected an input (N, F) or (F) and a linear_weight (C, ..., F), got {list(input.shape)} and
      {list(linear_weight.shape)}
  - {require: input.ndim == 2 or linear_weight.ndim == 2, at: call, raises: RuntimeError,
     message: a linear_weight of more than two axes needs a batched input}
  - {require: "linear_bias is None or linear_bias.shape == linear_weight.shape[:-1]", at: call, raises: RuntimeError,
     message: "linear_bias must have shape {list(linear_weight.shape[:-1])}, got {list(linear_bias.shape)}"}
  - {require: "ignore_index is None or target.shape != input.shape[:-1] + linear_weight.shape[:-1]", at: call,
     raises: RuntimeError, message: ignore_index needs a target of class indices}
functional: >-
  linear_cross_entropy(input, linear_weight, target, *, linear_bias=None, weight=None, reduction='mean',
  ignore_index=None, label_smoothing=0.0, options=None)
forward:
  inputs: {input: ["*batch", F], target: ["*"]}
  output: ["*(batch if reduction == 'none' else ())", "*(out_features if reduction == 'none' else ())"]
  setup: |
    linear_weight = linear.weight.reshape(num_classes, *out_features, in_features)
    linear_bias = None if linear.bias is None else linear.bias.reshape(num_classes, *out_features)
  compose: |
    ignore_index = -100 if ignore_index is None else ignore_index
    places = linear_weight.shape[:-1]
    if options is not None and input.ndim == 2 and len(places) == 1 and not target.is_floating_point():
        return operators.linear_cross_entropy.linear_cross_entropy(
            input, linear_weight, linear_bias, target, weight, reduction=reduction, ignore_index=ignore_index,
            label_smoothing=label_smoothing, rows=functions.linear_cross_entropy.chunk_rows(options, input, places[0]))
    logits = F.linear(input, linear_weight.flatten(0, -2), None if linear_bias is None else linear_bias.flatten())
    F.cross_entropy(
        logits.unflatten(-1, places), target, weight, ignore_index=ignore_index, reduction=reduction,
        label_smoothing=label_smoothing)
  after: null
repr: [in_features, num_classes, out_features, bias, reduction, ignore_index, label_smoothing, options]
examples:
  - {options: {in_features: 5, num_classes: 7, bias: true}, input: [4, 5], target: {shape: [4], dtype: int64, range: [0, 7]}}
  - options: {in_features: 3, num_classes: 4, out_features: [2], reduction: none, label_smoothing: 0.1}
    input: [2, 3]
    target: {shape: [2, 2], dtype: int64, range: [0, 4]}
bench: {options: {in_features: 256, num_classes: 8192}, input: [512, 256], target: {shape: [512], dtype: int64, range: [0, 8192]}}
reference: torch.nn.LinearCrossEntropyLoss
differences:
  - As in torch, the attribute `options` is the argument of that name, so it is not the module's live Options.
  - Chunks also work with label_smoothing, and backward may always run again.
