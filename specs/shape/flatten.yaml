format: 1
module: Flatten
doc: Merges a range of axes into one, as a view where the layout allows.
options:
  start_dim: {type: int, default: 1, doc: The first axis merged.}
  end_dim: {type: int, default: -1, doc: The last axis merged.}
functional: false
forward:
  inputs: {input: ["*"]}
  output: >-
    [*input.shape[:start_dim], prod(input.shape[start_dim:end_dim % input.ndim + 1]),
    *input.shape[end_dim % input.ndim + 1:]]
  compose: input.flatten(start_dim, end_dim)
examples:
  - {input: [2, 3, 4]}
  - {options: {start_dim: 0, end_dim: -2}, input: [2, 3, 4]}
bench: {input: [32, 512, 7, 7]}
reference: torch.nn.Flatten
