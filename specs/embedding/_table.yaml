module: "{name}"
options:
  num_embeddings: {type: int, doc: Rows of the table.}
  embedding_dim: {type: int, doc: Length of each vector.}
  max_norm: {type: float | None, default: null, doc: "Rows that are looked up are first scaled down, in place, to this norm."}
  norm_type: {type: float, default: 2.0, doc: The power of that norm.}
  scale_grad_by_freq: {type: bool, default: false, doc: Divide a row's gradient by its count in the input.}
  sparse: {type: bool, default: false, doc: Must be False.}
  _weight: {type: tensor | None, default: null, doc: A table to use instead of a random one.}
  padding_idx:
    type: int | None
    default: null
    convert: functions.embedding.padding_row('{name}', padding_idx, num_embeddings)
parameters:
  weight: {shape: [num_embeddings, embedding_dim], init: normal, value: _weight}
initialize: |
  if padding_idx is not None:
      weight[padding_idx] = 0
checks:
  - require: list(_weight.shape) == [num_embeddings, embedding_dim]
    when: _weight is not None
    raises: AssertionError
    message: _weight must have shape {[num_embeddings, embedding_dim]}, got {list(_weight.shape)}
  - {require: not sparse, raises: NotImplementedError, message: "gradients are dense, so sparse must be False"}
functional: false
differences: [sparse=True is refused.]
