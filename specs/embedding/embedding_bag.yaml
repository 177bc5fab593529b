format: 1
constants: {name: EmbeddingBag}
doc: |
  Reduces the learned vectors of each bag of indices to one. An empty bag gives zeros.

  Each row of a 2D input is a bag. A 1D input needs `offsets`, the positions at which its bags start.
include: [_table.yaml]
options:
  mode: {type: str, default: mean, doc: "The reduction: sum, mean or max."}
  include_last_offset: {type: bool, default: false, doc: The offsets end with the end of the last bag.}
  padding_idx:
    doc: A row that starts as zeros and is left out of every bag.
constructors:
  - [num_embeddings, embedding_dim, max_norm, norm_type, scale_grad_by_freq, mode, sparse, _weight, include_last_offset]
forward:
  inputs:
    input: ["*"]
    offsets: {shape: [B], optional: true}
    per_sample_weights: {shape: ["*"], optional: true}
  output: ["input.shape[0] if offsets is None else offsets.shape[0] - include_last_offset", embedding_dim]
  compose: >-
    F.embedding_bag(input, weight, offsets, max_norm, norm_type, scale_grad_by_freq, mode, sparse,
    per_sample_weights, include_last_offset, padding_idx)
methods:
  from_pretrained:
    kind: classmethod
    doc: Builds the module around an existing table, without copying it.
    signature: >-
      (embeddings: tensor, freeze=True, max_norm: float | None = None, norm_type=2.0, scale_grad_by_freq=False,
      mode='mean', sparse=False, include_last_offset=False, padding_idx: int | None = None) -> self
    body: |
      rows, columns = functions.embedding.table_shape('EmbeddingBag', embeddings)
      bags = cls(rows, columns, max_norm, norm_type, scale_grad_by_freq, mode, sparse, embeddings,
                 include_last_offset, padding_idx)
      return bags.requires_grad_(not freeze)
functionals:
  embedding_bag:
    signature: >-
      (input: tensor, weight: tensor, offsets: tensor | None = None, max_norm: float | None = None,
      norm_type: float = 2, scale_grad_by_freq=False, mode='mean', sparse=False,
      per_sample_weights: tensor | None = None, include_last_offset=False, padding_idx: int | None = None)
    doc: Reduces the rows of `weight` that each bag names. In mode `sum`, `per_sample_weights` scales each entry.
    checks:
      - {require: weight.ndim == 2, at: call, message: "weight must have 2 axes, got {weight.ndim}"}
      - {require: "mode in ('sum', 'mean', 'max')", at: call, message: "mode must be sum, mean or max, got {mode!r}"}
      - {require: not (scale_grad_by_freq or sparse), when: mode == 'max', at: call,
         message: mode 'max' takes neither scale_grad_by_freq nor sparse}
      - {require: not sparse, at: call, raises: NotImplementedError, message: "gradients are dense, so sparse must be False"}
      - {require: mode == 'sum', when: per_sample_weights is not None, at: call, raises: NotImplementedError,
         message: "per_sample_weights needs mode 'sum', got {mode!r}"}
    before: >-
      padding_idx = functions.embedding.prepare_table('embedding_bag', input, weight, padding_idx, max_norm, norm_type)
    operator: >-
      embedding.embedding_bag(input, weight, offsets, per_sample_weights, mode=mode,
      include_last_offset=include_last_offset, padding_idx=padding_idx, scale_grad_by_freq=scale_grad_by_freq)
repr:
  - "{num_embeddings}"
  - "{embedding_dim}"
  - {show: max_norm, when: max_norm is not None}
  - {show: norm_type, when: norm_type != 2}
  - {show: scale_grad_by_freq, when: scale_grad_by_freq}
  - "mode={mode!r}"
  - {show: padding_idx, when: padding_idx is not None}
examples:
  - {options: {num_embeddings: 5, embedding_dim: 19}, input: {shape: [2, 4], dtype: int64, range: [0, 5]}}
  - {options: {num_embeddings: 5, embedding_dim: 3, mode: max}, input: {shape: [2, 4], dtype: int64, range: [0, 5]}}
  - options: {num_embeddings: 5, embedding_dim: 3, mode: sum, padding_idx: 1}
    input: {shape: [6], dtype: int64, range: [0, 5]}
    offsets: {values: [0, 2, 2], dtype: int64}
    per_sample_weights: [6]
bench: {options: {num_embeddings: 30000, embedding_dim: 128}, input: {shape: [256, 32], dtype: int64, range: [0, 30000]}}
reference: torch.nn.EmbeddingBag
differences:
  - scale_grad_by_freq divides each row by its own count; torch's CPU kernel takes some counts from other rows.
  - Indices after the last of `include_last_offset`'s offsets are in no bag; in torch that depends on the dtype.
  - A 2D input without columns gives empty bags; torch refuses it.
  - Mode max passes on every NaN; torch passes on only that of a bag's first row.
