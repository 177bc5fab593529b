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
