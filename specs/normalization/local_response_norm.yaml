format: 1
module: LocalResponseNorm
doc: |
  Damps each channel by the size of its neighbours.

  The output is input / (k + alpha / size * total) ** beta, where total sums the squares of the channels from
  c - size // 2 to c + (size - 1) // 2 that exist. So an even window takes its extra channel from below.
options:
  size: {type: int, doc: Channels in the window.}
  alpha: {type: float, default: 0.0001, doc: Scales the window's mean square.}
  beta: {type: float, default: 0.75, doc: The exponent.}
  k: {type: float, default: 1.0, doc: Added before the exponent is applied.}
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: input.shape
  operator: local_response_norm.local_response_norm
repr: ["{size}", alpha, beta, k]
examples:
  - {options: {size: 5, alpha: 1.0}, input: [2, 7, 3, 6]}
  - {options: {size: 2, alpha: 0.5, beta: 0.85, k: 2.0}, input: [1, 3, 19]}
bench: {options: {size: 5}, input: [16, 96, 55, 55]}
reference: torch.nn.LocalResponseNorm
differences: [int64 input is converted to float32 before its squares are averaged.]
