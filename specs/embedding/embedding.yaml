format: 1
constants: {name: Embedding}
doc: Looks up a learned vector for each index. The table starts as standard normal numbers.
include: [_table.yaml]
options:
  padding_idx:
    doc: A row that starts as zeros and gets no gradient.
  _freeze: {type: bool, default: false, doc: The table gets no gradient.}
constructors:
  - [num_embeddings, embedding_dim, padding_idx]
parameters:
  weight: {trainable: not _freeze}
forward:
  inputs: {input: ["*"]}
  output: ["*input.shape", embedding_dim]
  compose: F.embedding(input, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse)
methods:
  from_pretrained:
    kind: classmethod
    doc: Builds the module around an existing table, without copying it.
    signature: >-
      (embeddings: tensor, freeze=True, padding_idx: int | None = None, max_norm: float | None = None,
      norm_type=2.0, scale_grad_by_freq=False, sparse=False) -> self
    body: |
      rows, columns = functions.embedding.table_shape('Embedding', embeddings)
      return cls(rows, columns, padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse, embeddings, freeze)
functionals:
  embedding:
    signature: >-
      (input: tensor, weight: tensor, padding_idx: int | None = None, max_norm: float | None = None, norm_type=2.0,
      scale_grad_by_freq=False, sparse=False)
    doc: Looks up a row of `weight` for each index. The options are those of Embedding.
    checks:
      - {require: not sparse, at: call, raises: NotImplementedError, message: "gradients are dense, so sparse must be False"}
    before: padding_idx = functions.embedding.prepare_table('embedding', input, weight, padding_idx, max_norm, norm_type)
    operator: embedding.embedding(input, weight, padding_idx=padding_idx, scale_grad_by_freq=scale_grad_by_freq)
  one_hot:
    signature: "(input: tensor, num_classes: int = -1)"
    doc: Turns int64 classes into rows that hold a single 1. With -1, the largest class sets the length.
    operator: embedding.one_hot(input, num_classes=num_classes)
repr:
  - "{num_embeddings}"
  - "{embedding_dim}"
  - {show: padding_idx, when: padding_idx is not None}
  - {show: max_norm, when: max_norm is not None}
  - {show: norm_type, when: norm_type != 2}
  - {show: scale_grad_by_freq, when: scale_grad_by_freq}
pretty_print:
  - num_embeddings
  - embedding_dim
  - {show: padding_idx, when: padding_idx is not None}
  - {show: max_norm, when: max_norm is not None}
  - {show: norm_type, when: norm_type != 2}
  - {show: scale_grad_by_freq, when: scale_grad_by_freq}
examples:
  - {options: {num_embeddings: 5, embedding_dim: 3}, input: {shape: [2, 4], dtype: int64, range: [0, 5]}}
  - options: {num_embeddings: 4, embedding_dim: 19, padding_idx: -1, max_norm: 1.0, scale_grad_by_freq: true}
    input: {shape: [9], dtype: int64, range: [0, 4]}
    gradients: false
bench: {options: {num_embeddings: 30000, embedding_dim: 384}, input: {shape: [8, 128], dtype: int64, range: [0, 30000]}}
reference: torch.nn.Embedding
