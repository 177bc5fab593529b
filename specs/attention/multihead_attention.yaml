format: 1
module: MultiheadAttention
doc: |
  Attention with several heads, between learned projections. It returns the output and the weights, or None.

  With need_weights=False the weights are never stored, which is faster and takes memory linear in the sequence.
  The input projections start Xavier-uniform, and the biases at zero.
options:
  embed_dim: {type: int, min: 1, at: construction, doc: Features of the query and of the output.}
  num_heads: {type: int, min: 1, at: construction, doc: "Heads, each with embed_dim / num_heads features."}
  dropout: {type: float, default: 0.0, doc: "In training, the chance of dropping an attention weight."}
  bias: {type: bool, default: true, doc: Learn a bias for each projection.}
  add_bias_kv: {type: bool, default: false, doc: Append one learned key and value.}
  add_zero_attn: {type: bool, default: false, doc: Append one key and value of zeros.}
  kdim: {type: int | None, default_from: embed_dim, doc: Features of the key.}
  vdim: {type: int | None, default_from: embed_dim, doc: Features of the value.}
  batch_first: {type: bool, default: false, doc: "Tensors are (N, L, features) instead of (L, N, features)."}
checks:
  - require: embed_dim % num_heads == 0
    raises: AssertionError
    message: "num_heads must divide embed_dim, got {num_heads} and {embed_dim}"
attributes:
  head_dim: embed_dim // num_heads
  _qkv_same_embed_dim: kdim == embed_dim and vdim == embed_dim
parameters:
  q_proj_weight: {shape: [embed_dim, embed_dim], init: xavier_uniform, when: not _qkv_same_embed_dim}
  k_proj_weight: {shape: [embed_dim, kdim], init: xavier_uniform, when: not _qkv_same_embed_dim}
  v_proj_weight: {shape: [embed_dim, vdim], init: xavier_uniform, when: not _qkv_same_embed_dim}
  in_proj_weight: {shape: [3 * embed_dim, embed_dim], init: xavier_uniform, when: _qkv_same_embed_dim}
  in_proj_bias: {shape: [3 * embed_dim], init: zeros, when: bias}
  bias_k: {shape: [1, 1, embed_dim], init: xavier_normal, when: add_bias_kv}
  bias_v: {shape: [1, 1, embed_dim], init: xavier_normal, when: add_bias_kv}
submodules:
  out_proj: nn.Linear(embed_dim, embed_dim, bias=bias, dtype=dtype)
initialize: |
  if out_proj.bias is not None:
      nn.init.zeros_(out_proj.bias)
forward:
  inputs:
    query: ["*leading", E]
    key: ["*", K]
    value: ["*", V]
    key_padding_mask: {shape: ["*", S], optional: true, doc: "(N, S): true, or -inf, for keys to ignore."}
    need_weights: {type: bool, default: true, doc: Also return the attention weights.}
    attn_mask:
      shape: ["*", L, S]
      optional: true
      doc: "(L, S) or (N * num_heads, L, S): true, or -inf, where a query may not look."
    average_attn_weights: {type: bool, default: true, doc: Average the returned weights over the heads.}
    is_causal: {type: bool, default: false, doc: "A promise that attn_mask is causal, which saves work."}
  returns: any
  compose: |
    projections = [in_proj_weight] if _qkv_same_embed_dim else [q_proj_weight, k_proj_weight, v_proj_weight]
    heads = functions.multi_head.Heads(
        embed_dim, num_heads, projections, in_proj_bias, out_proj.weight, out_proj.bias, bias_k, bias_v,
        add_zero_attn)
    functions.multi_head.multi_head_attention(
        query, key, value, heads, key_padding_mask=key_padding_mask, attn_mask=attn_mask, is_causal=is_causal,
        dropout_p=dropout if training else 0.0, need_weights=need_weights, average=average_attn_weights,
        batch_first=batch_first)
functionals:
  multi_head_attention_forward:
    signature: >-
      (query: tensor, key: tensor, value: tensor, embed_dim_to_check: int, num_heads: int,
      in_proj_weight: tensor | None, in_proj_bias: tensor | None, bias_k: tensor | None, bias_v: tensor | None,
      add_zero_attn: bool, dropout_p: float, out_proj_weight: tensor, out_proj_bias: tensor | None,
      training: bool = True, key_padding_mask: tensor | None = None, need_weights: bool = True,
      attn_mask: tensor | None = None, use_separate_proj_weight: bool = False,
      q_proj_weight: tensor | None = None, k_proj_weight: tensor | None = None,
      v_proj_weight: tensor | None = None, static_k: tensor | None = None, static_v: tensor | None = None,
      average_attn_weights: bool = True, is_causal: bool = False) -> any
    doc: |
      MultiheadAttention with given weights, on (L, N, features) tensors.

      static_k and static_v, of shape (N * num_heads, S, head_dim), replace the projected key and value.
    compose: |
      projections = [q_proj_weight, k_proj_weight, v_proj_weight] if use_separate_proj_weight else [in_proj_weight]
      heads = functions.multi_head.Heads(
          embed_dim_to_check, num_heads, projections, in_proj_bias, out_proj_weight, out_proj_bias, bias_k,
          bias_v, add_zero_attn, static_k, static_v)
      functions.multi_head.multi_head_attention(
          query, key, value, heads, key_padding_mask=key_padding_mask, attn_mask=attn_mask, is_causal=is_causal,
          dropout_p=dropout_p if training else 0.0, need_weights=need_weights, average=average_attn_weights,
          batch_first=False)
methods:
  _reset_parameters: {doc: torch's name for reset_parameters., body: self.reset_parameters()}
repr: []
examples:
  - {options: {embed_dim: 4, num_heads: 2}, query: [3, 2, 4], key: [4, 2, 4], value: [4, 2, 4], attn_mask: [3, 4]}
  - options: {embed_dim: 4, num_heads: 2, kdim: 3, vdim: 2, add_bias_kv: true, add_zero_attn: true}
    query: [3, 4]
    key: [2, 3]
    value: [2, 2]
    need_weights: false
bench:
  options: {embed_dim: 256, num_heads: 8, batch_first: true}
  query: [8, 128, 256]
  key: [8, 128, 256]
  value: [8, 128, 256]
  need_weights: false
reference: torch.nn.MultiheadAttention
differences: [out_proj is a plain Linear., There is no merge_masks method.]
