format: 1
module: GaussianNLLLoss
include: [_reduction.yaml, _pair.yaml]
doc: The negative log likelihood of the target under normal distributions with the input as their means.
options:
  full: {type: bool, default: false, keyword_only: true, doc: Add the constant `log(2 pi) / 2`.}
  eps: {type: float, default: 1e-6, keyword_only: true, doc: The least variance. Raising a variance to it does not stop the gradient.}
  reduction: {keyword_only: true}
constructors: [[full, eps]]
forward:
  inputs:
    var: {type: tensor | float, doc: "Variances: a number, or a tensor like the input with its last axis missing or one axis of size 1."}
  before: |
    var = functions.losses.variances_for(input, var)
    constant = 0.5 * log(2 * pi) if full else 0.0
  formula:
    let:
      floored: where(var < eps, eps + (var - detach(var)), var)
    value: 0.5 * (log(floored) + (input - target) ** 2 / floored) + constant
functional: gaussian_nll_loss(input, target, var, full=False, eps=1e-6, reduction='mean')
examples:
  - {input: [3, 7], target: [3, 7], var: {shape: [3, 7], range: [0.5, 2]}}
  - {options: {full: true, reduction: none}, input: [3, 7], target: [3, 7], var: {shape: [3], range: [0.5, 2]}}
bench: {var: {shape: [256, 4096], range: [0.5, 2]}}
reference: torch.nn.GaussianNLLLoss
