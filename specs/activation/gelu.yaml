format: 1
module: GELU
include: [_pointwise.yaml]
doc: The input times the probability that a standard normal number lies below it.
options:
  approximate:
    type: str
    default: none
    choices: [none, tanh]
    at: call
    raises: RuntimeError
    doc: With `tanh`, the probability is estimated by a cubic inside a tanh.
forward:
  formula:
    - when: approximate == 'tanh'
      let:  # (1 + tanh(u)) / 2 is sigmoid(2 u), which keeps its digits in the lower tail
        slope: 2 * sqrt(2 / pi)
        below: sigmoid(input * (slope + slope * 0.044715 * input * input))
      value: input * below
    - let:
        below: 0.5 + 0.5 * erf(input * sqrt(0.5))
      value: input * below
functional: gelu(input, approximate='none')
repr: ["approximate={approximate!r}"]
pretty_print: []
examples:
  - {input: [3, 7]}
  - {options: {approximate: tanh}, input: [3, 7]}
reference: torch.nn.GELU
