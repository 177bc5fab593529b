format: 1
module: ELU
include: [_inplace.yaml]
doc: Keeps the positive elements, and maps the others to `alpha * (exp(x) - 1)`.
options:
  alpha: {type: float, default: 1.0, doc: The output tends to `-alpha` far below zero.}
constructors: [[alpha]]
forward:
  formula: where(input > 0, input, alpha * expm1(input))
functional: elu(input, alpha=1.0, inplace=False)
inplace_functional: elu_(input, alpha=1.0)
repr: [alpha, {show: inplace, when: inplace}]
examples:
  - {options: {alpha: 2.0}, input: [3, 7]}
reference: torch.nn.ELU
variants:
  - {}
  - module: CELU
    doc: Keeps the positive elements, and maps the others to `alpha * (exp(x / alpha) - 1)`, whose slope at 0 is 1.
    checks:
      - {require: alpha != 0, at: call, raises: RuntimeError, message: alpha must not be 0}
    forward:
      formula:
        value: where(input > 0, input, alpha * expm1(input * (1 / alpha)))
    functional: celu(input, alpha=1.0, inplace=False)
    inplace_functional: celu_(input, alpha=1.0)
    reference: torch.nn.CELU
