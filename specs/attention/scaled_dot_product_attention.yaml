format: 1
doc: Attention without parameters.
functionals:
  scaled_dot_product_attention:
    signature: >-
      (query: tensor, key: tensor, value: tensor, attn_mask: tensor | None = None, dropout_p: float = 0.0,
      is_causal: bool = False, *, scale: float | None = None, enable_gqa: bool = False)
    doc: |
      Computes dropout(softmax(query @ key.mT * scale + attn_mask)) @ value, in memory linear in the sequence.

      The shapes are (*, L, E), (*, S, E) and (*, S, Ev), and the result's is (*, L, Ev). The default scale is
      1 / sqrt(E). attn_mask broadcasts to (*, L, S); a bool mask is true where a query may see a key. is_causal
      hides the keys after each query's position. A query that sees no key gives zeros. With enable_gqa, key and
      value may have fewer heads (axis -3) than query, each serving a run of consecutive query heads.
    compose: functions.attention.attend(query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa)
differences:
  - attn_mask and is_causal may always be given together, and both apply. torch allows that only for some shapes.
