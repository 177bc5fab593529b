format: 1
module: PoissonNLLLoss
include: [_loss.yaml]
doc: The negative log likelihood of target counts under Poisson distributions.
options:
  log_input: {type: bool, default: true, doc: "The input is the logarithm of the rate, not the rate."}
  full: {type: bool, default: false, doc: Add Stirling's estimate of `log(target!)` for targets above 1.}
  eps: {type: float, default: 1e-8, doc: Added to a rate before its logarithm is taken.}
constructors: [[log_input, full, size_average, eps, reduce]]
forward:
  inputs: {input: ["*"], target: ["*"]}
  output: input.shape if reduction == 'none' else ()
  formula:
    - when: log_input and not full
      value: exp(input) - target * input
    - when: not full
      value: input - target * log(input + eps)
    - when: log_input
      let: &stirling
        factorial: where(target <= 1, 0, (target + 0.5) * log(target) - target + 0.5 * log(2 * pi))
      value: exp(input) - target * input + factorial
    - let: *stirling
      value: input - target * log(input + eps) + factorial
functional: >-
  poisson_nll_loss(input, target, log_input=True, full=False, size_average=None, eps=1e-8, reduce=None,
  reduction='mean')
examples:
  - {input: [3, 7], target: {shape: [3, 7], range: [0, 4]}}
  - options: {log_input: false, full: true}
    input: {shape: [3, 7], range: [0.5, 3]}
    target: {shape: [3, 7], range: [0, 4]}
bench: {input: [256, 4096], target: {shape: [256, 4096], range: [0, 4]}}
reference: torch.nn.PoissonNLLLoss
differences: ["The first argument of forward is `input`. torch calls it `log_input`, like the option."]
