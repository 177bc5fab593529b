format: 1
functional: >-
  scaled_dot_product_attention(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, *,
  scale=None, enable_gqa=False)
doc: |
  Computes dropout(softmax(query @ key.mT * scale + attn_mask)) @ value, in memory linear in the sequence.

  A query that may see no key gives zeros.
options:
  dropout_p: {type: float, default: 0.0, doc: "Chance of dropping a weight. It applies in eval mode too."}
  is_causal: {type: bool, default: false, doc: Hide the keys after each query's position.}
  scale: {type: float | None, default: null, doc: "None is 1 / sqrt(E)."}
  enable_gqa:
    type: bool
    default: false
    doc: Allow fewer heads (axis -3) in key and value, each serving a run of consecutive query heads.
forward:
  inputs:
    query: ["*batch", L, E]
    key: ["*", S, E]
    value: ["*", S, Ev]
    attn_mask:
      shape: ["*"]
      optional: true
      doc: Broadcasts to (*batch, L, S). Numbers are added to the scores; bools are true where a query may look.
  output: ["*batch", L, Ev]
  compose: functions.attention.attend(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
examples:
  - {query: [2, 3, 4], key: [2, 5, 4], value: [2, 5, 3], attn_mask: [3, 5]}
  - {options: {is_causal: true, enable_gqa: true, scale: 0.3}, query: [4, 3, 2], key: [2, 3, 2], value: [2, 3, 2]}
bench: {query: [8, 12, 128, 32], key: [8, 12, 128, 32], value: [8, 12, 128, 32]}
reference: torch.nn.functional.scaled_dot_product_attention
differences:
  - attn_mask and is_causal may always be given together, and both apply. torch allows that only for some shapes.
  - A NaN in a key that is_causal hides from a query does not reach that query's output.
