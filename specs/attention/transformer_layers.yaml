format: 1
include: [_layer_options.yaml]
submodules:
  self_attn: nn.MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype)
  multihead_attn: nn.MultiheadAttention(d_model, nhead, dropout, bias, batch_first=batch_first, dtype=dtype)
  linear1: nn.Linear(d_model, dim_feedforward, bias, dtype=dtype)
  dropout: nn.Dropout(dropout)
  linear2: nn.Linear(dim_feedforward, d_model, bias, dtype=dtype)
  norm1: nn.LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype)
  norm2: nn.LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype)
  norm3: nn.LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype)
  dropout1: nn.Dropout(dropout)
  dropout2: nn.Dropout(dropout)
  dropout3: nn.Dropout(dropout)
  activation: activation
# The blocks are methods under torch's names, because subclasses call and override them.
methods:
  _sa_block:
    doc: The self-attention block.
    signature: "(x: tensor, attn_mask: tensor | None, key_padding_mask: tensor | None, is_causal: bool = False) -> tensor"
    body: |
      mixed = self_attn(
          x, x, x, attn_mask=attn_mask, key_padding_mask=key_padding_mask, is_causal=is_causal, need_weights=False)
      return dropout1(mixed[0])
  _ff_block:
    doc: The feed-forward block.
    signature: "(x: tensor) -> tensor"
    body: return (dropout3 if decodes else dropout2)(linear2(dropout(activation(linear1(x)))))
variants:
  - module: TransformerEncoderLayer
    doc: Self-attention, then a feed-forward block, each with a residual sum and a LayerNorm.
    constants: {decodes: false}
    submodules: {multihead_attn: null, norm3: null, dropout3: null}
    forward:
      inputs:
        src: ["*", E]
        src_mask: {shape: ["*", S, S], optional: true}
        src_key_padding_mask: {shape: ["*", S], optional: true}
        is_causal: {type: bool, default: false, doc: A promise that src_mask is causal.}
      output: src.shape
      compose: |
        if norm_first:
            x = src + self._sa_block(norm1(src), src_mask, src_key_padding_mask, is_causal=is_causal)
            return x + self._ff_block(norm2(x))
        x = norm1(src + self._sa_block(src, src_mask, src_key_padding_mask, is_causal=is_causal))
        norm2(x + self._ff_block(x))
    examples:
      - {options: {d_model: 4, nhead: 2, dim_feedforward: 5, dropout: 0.0, activation: gelu}, src: [3, 2, 4]}
      - {options: {d_model: 4, nhead: 1, dim_feedforward: 3, norm_first: true}, mode: eval, src: [3, 4], src_mask: [3, 3]}
    bench: {options: {d_model: 256, nhead: 8, dim_feedforward: 1024, batch_first: true}, src: [8, 128, 256]}
    reference: torch.nn.TransformerEncoderLayer
    differences: ["There is no activation_relu_or_gelu attribute, which only torch's fused path reads."]
  - module: TransformerDecoderLayer
    doc: Self-attention, attention to the memory, then a feed-forward block, each with a residual sum and a LayerNorm.
    constants: {decodes: true}
    methods:
      _mha_block:
        doc: The block that attends to the memory.
        signature: >-
          (x: tensor, mem: tensor, attn_mask: tensor | None, key_padding_mask: tensor | None,
          is_causal: bool = False) -> tensor
        body: |
          mixed = multihead_attn(
              x, mem, mem, attn_mask=attn_mask, key_padding_mask=key_padding_mask, is_causal=is_causal,
              need_weights=False)
          return dropout2(mixed[0])
    forward:
      inputs:
        tgt: ["*", E]
        memory: ["*", E]
        tgt_mask: {shape: ["*", T, T], optional: true}
        memory_mask: {shape: ["*", T, S], optional: true}
        tgt_key_padding_mask: {shape: ["*", T], optional: true}
        memory_key_padding_mask: {shape: ["*", S], optional: true}
        tgt_is_causal: {type: bool, default: false, doc: A promise that tgt_mask is causal.}
        memory_is_causal: {type: bool, default: false, doc: A promise that memory_mask is causal.}
      output: tgt.shape
      compose: |
        if norm_first:
            x = tgt + self._sa_block(norm1(tgt), tgt_mask, tgt_key_padding_mask, tgt_is_causal)
            x = x + self._mha_block(norm2(x), memory, memory_mask, memory_key_padding_mask, memory_is_causal)
            return x + self._ff_block(norm3(x))
        x = norm1(tgt + self._sa_block(tgt, tgt_mask, tgt_key_padding_mask, tgt_is_causal))
        x = norm2(x + self._mha_block(x, memory, memory_mask, memory_key_padding_mask, memory_is_causal))
        norm3(x + self._ff_block(x))
    examples:
      - options: {d_model: 4, nhead: 2, dim_feedforward: 5, dropout: 0.0, activation: gelu}
        tgt: [3, 2, 4]
        memory: [2, 2, 4]
    bench:
      options: {d_model: 256, nhead: 8, dim_feedforward: 1024, batch_first: true}
      tgt: [8, 64, 256]
      memory: [8, 128, 256]
    reference: torch.nn.TransformerDecoderLayer
