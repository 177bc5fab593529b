format: 1
module: TransformerEncoder
doc: Copies of an encoder layer, one after another, and then an optional norm.
options:
  encoder_layer: {type: module, doc: "The layer to copy, with its current weights."}
  num_layers: {type: int, max: 10000, doc: How many copies.}
  norm: {type: module | None, default: null, doc: Applied to the last layer's output.}
  enable_nested_tensor: {type: bool, default: true, doc: torch's hint to skip padding. Padding is always computed.}
  mask_check: {type: bool, default: true, doc: "torch's check for that hint, which is not needed."}
factory: false
submodules:
  layers: nn.ModuleList([deepcopy(encoder_layer) for _ in range(num_layers)])
  norm: norm
forward:
  inputs:
    src: ["*", E]
    mask: {shape: ["*", S, S], optional: true}
    src_key_padding_mask: {shape: ["*", S], optional: true}
    is_causal: {type: bool | None, default: null, doc: A promise that mask is causal.}
  output: src.shape
  compose: |
    added = functions.multi_head.additive(mask, 'mask', src.dtype)
    padding = functions.multi_head.additive(src_key_padding_mask, 'src_key_padding_mask', src.dtype)
    x = src
    for layer in layers:
        x = layer(x, src_mask=added, is_causal=bool(is_causal), src_key_padding_mask=padding)
    x if norm is None else norm(x)
repr: []
examples:
  - options: {encoder_layer: "nn.TransformerEncoderLayer(4, 2, 3, 0.0, 'gelu')", num_layers: 2, norm: nn.LayerNorm(4)}
    src: [3, 2, 4]
bench:
  options: {encoder_layer: "nn.TransformerEncoderLayer(256, 8, 1024, batch_first=True)", num_layers: 2}
  src: [8, 128, 256]
reference: torch.nn.TransformerEncoder
differences:
  - Padded positions hold what the layers compute there, as in torch's training mode. torch's nested-tensor path for inference zeroes them.
  - There is no use_nested_tensor attribute.
