format: 1
module: TransformerDecoder
doc: Copies of a decoder layer, one after another, and then an optional norm.
options:
  decoder_layer: {type: module, doc: "The layer to copy, with its current weights."}
  num_layers: {type: int, max: 10000, doc: How many copies.}
  norm: {type: module | None, default: null, doc: Applied to the last layer's output.}
factory: false
submodules:
  layers: nn.ModuleList([deepcopy(decoder_layer) for _ in range(num_layers)])
  norm: norm
forward:
  inputs:
    tgt: ["*", E]
    memory: ["*", E]
    tgt_mask: {shape: ["*", T, T], optional: true}
    memory_mask: {shape: ["*", T, S], optional: true}
    tgt_key_padding_mask: {shape: ["*", T], optional: true}
    memory_key_padding_mask: {shape: ["*", S], optional: true}
    tgt_is_causal: {type: bool | None, default: null, doc: A promise that tgt_mask is causal.}
    memory_is_causal: {type: bool, default: false, doc: A promise that memory_mask is causal.}
  output: tgt.shape
  compose: |
    x = tgt
    for layer in layers:
        x = layer(
            x, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
            memory_key_padding_mask=memory_key_padding_mask, tgt_is_causal=bool(tgt_is_causal),
            memory_is_causal=memory_is_causal)
    x if norm is None else norm(x)
repr: []
examples:
  - options: {decoder_layer: "nn.TransformerDecoderLayer(4, 2, 3, 0.0, 'gelu')", num_layers: 2}
    tgt: [3, 4]
    memory: [2, 4]
bench:
  options: {decoder_layer: "nn.TransformerDecoderLayer(256, 8, 1024, batch_first=True)", num_layers: 2}
  tgt: [8, 64, 256]
  memory: [8, 128, 256]
reference: torch.nn.TransformerDecoder
