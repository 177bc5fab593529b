format: 1
module: GLU
doc: Halves the input along an axis, and multiplies the first half by the sigmoid of the second.
options:
  dim: {type: int, default: -1, doc: The axis to halve. Its size must be even.}
forward:
  inputs: {input: ["*"]}
  output: ["*[size // 2 if axis == dim % input.ndim else size for axis, size in enumerate(input.shape)]"]
  operator: gating.glu(input, dim=dim)
functional: glu(input, dim=-1)
examples:
  - {input: [3, 10]}
  - {options: {dim: 1}, input: [2, 4, 5]}
bench: {input: [256, 4096]}
reference: torch.nn.GLU
