format: 1
module: Unflatten
doc: Splits one axis into several, as a view.
options:
  dim: {type: int, doc: The axis to split.}
  unflattened_size: {type: ints, doc: Sizes of the new axes. One may be -1.}
checks:
  - require: isinstance(unflattened_size, (tuple, list)) and all(isinstance(size, int) for size in unflattened_size)
    raises: TypeError
    message: unflattened_size must be a tuple or a list of ints, got {unflattened_size!r}
functional: false
forward:
  inputs: {input: ["*"]}
  output: >-
    [*input.shape[:dim], *[input.shape[dim] // -prod(unflattened_size) if n == -1 else n for n in unflattened_size],
    *input.shape[dim % input.ndim + 1:]]
  compose: input.unflatten(dim, unflattened_size)
examples:
  - {options: {dim: 1, unflattened_size: [2, -1]}, input: [2, 6, 4]}
bench: {options: {dim: 1, unflattened_size: [512, 7, 7]}, input: [32, 25088]}
reference: torch.nn.Unflatten
