format: 1
module: CTCLoss
include: [_reduction.yaml]
doc: |
  The negative log probability of a label sequence, summed over all its alignments with the steps of the input.

  The targets are padded rows, or all the sequences end to end. A mean first divides each loss by its number of
  labels. As in torch, the gradient is right only for `log_probs` that come from a log-softmax.
options:
  blank: {type: int, default: 0, doc: The class that emits no label.}
  zero_infinity: {type: bool, default: false, doc: "A sequence that has no alignment gets a loss and gradient of 0."}
constructors: [[blank]]
forward:
  inputs:
    log_probs: [T, N, C]
    targets: [N, S]
    input_lengths: {type: tensor | ints, doc: The number of steps in each sample.}
    target_lengths: {type: tensor | ints, doc: The number of labels in each sample.}
  output: log_probs.shape[1:-1] if reduction == 'none' else ()
  operator: >-
    ctc.ctc_loss(log_probs, targets, specnn.as_tensor(input_lengths), specnn.as_tensor(target_lengths), blank=blank,
    zero_infinity=zero_infinity, per_label=reduction == 'mean')
functional: ctc_loss(log_probs, targets, input_lengths, target_lengths, blank=0, reduction='mean', zero_infinity=False)
examples:
  - log_probs: {shape: [9, 2, 5], range: [-3, -1]}
    targets: {shape: [2, 3], dtype: int64, range: [1, 5]}
    input_lengths: {values: [9, 7], dtype: int64}
    target_lengths: {values: [3, 2], dtype: int64}
    gradients: false
bench:
  log_probs: {shape: [200, 16, 32], range: [-4, -3]}
  targets: {shape: [16, 50], dtype: int64, range: [1, 32]}
  input_lengths: {shape: [16], dtype: int64, range: [150, 201]}
  target_lengths: {shape: [16], dtype: int64, range: [30, 51]}
reference: torch.nn.CTCLoss
