format: 1
module: KLDivLoss
include: [_loss.yaml, _pair.yaml]
doc: The Kullback-Leibler divergence of the input, which holds log probabilities, from the target.
options:
  reduction:
    choices: [none, batchmean, mean, sum]
    doc: Whether the terms are kept (`none`), averaged (`mean`), added (`sum`), or added and divided by the batch size (`batchmean`).
  log_target: {type: bool, default: false, doc: The target holds log probabilities too.}
checks:
  - {require: reduction != 'mean', at: call, warns: UserWarning, message: "reduction 'mean' averages over every element; the divergence is 'batchmean'"}
forward:
  formula:
    - when: log_target
      value: exp(target) * (target - input)
    - value: target * (where(target == 0, 0, log(target)) - input)
      derivatives: {target: log(target) + 1 - input}  # which is infinite at 0
  after: output.sum() / (input.shape[0] if input.ndim else 1) if reduction == 'batchmean' else functions.losses.reduced(output, reduction)
functional: kl_div(input, target, size_average=None, reduce=None, reduction='mean', log_target=False)
examples:
  - {options: {reduction: batchmean}, input: [3, 7], target: {shape: [3, 7], range: [0.1, 1]}}
  - {options: {reduction: none, log_target: true}, input: [3, 7], target: [3, 7]}
bench: {options: {reduction: batchmean}}
reference: torch.nn.KLDivLoss
differences: ["The gradient in a target of exactly 0 is -inf, where torch gives NaN."]
