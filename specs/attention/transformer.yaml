format: 1
module: Transformer
include: [_layer_options.yaml]
doc: |
  An encoder and a decoder that attends to its output, each ending in a LayerNorm.

  Every parameter of two or more axes starts Xavier-uniform, those of a custom encoder or decoder too.
options:
  d_model: {default: 512}
  nhead: {default: 8}
  num_encoder_layers: {type: int, default: 6, doc: Layers in the encoder.}
  num_decoder_layers: {type: int, default: 6, doc: Layers in the decoder.}
  custom_encoder: {type: module | None, default: null, doc: Used instead of a TransformerEncoder.}
  custom_decoder: {type: module | None, default: null, doc: Used instead of a TransformerDecoder.}
constructors:
  - [d_model, nhead, num_encoder_layers, num_decoder_layers, dim_feedforward, dropout, activation, custom_encoder,
     custom_decoder]
submodules:
  encoder: >-
    custom_encoder if custom_encoder is not None else nn.TransformerEncoder(
    nn.TransformerEncoderLayer(
    d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, bias, dtype=dtype),
    num_encoder_layers, nn.LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype))
  decoder: >-
    custom_decoder if custom_decoder is not None else nn.TransformerDecoder(
    nn.TransformerDecoderLayer(
    d_model, nhead, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first, bias, dtype=dtype),
    num_decoder_layers, nn.LayerNorm(d_model, layer_norm_eps, bias=bias, dtype=dtype))
initialize: |
  for parameter in self.parameters():
      if parameter.ndim > 1:
          nn.init.xavier_uniform_(parameter)
checks:
  - require: src.size(-1) == d_model and tgt.size(-1) == d_model
    at: forward
    raises: RuntimeError
    message: "expected src and tgt of {d_model} features, got {src.size(-1)} and {tgt.size(-1)}"
  - require: src.ndim != 3 or src.size(0 if batch_first else 1) == tgt.size(0 if batch_first else 1)
    at: forward
    raises: RuntimeError
    message: "expected src and tgt of one batch size, got shapes {tuple(src.shape)} and {tuple(tgt.shape)}"
forward:
  inputs:
    src: ["*", E]
    tgt: ["*", E]
    src_mask: {shape: ["*", S, S], optional: true}
    tgt_mask: {shape: ["*", T, T], optional: true}
    memory_mask: {shape: ["*", T, S], optional: true}
    src_key_padding_mask: {shape: ["*", S], optional: true}
    tgt_key_padding_mask: {shape: ["*", T], optional: true}
    memory_key_padding_mask: {shape: ["*", S], optional: true}
    src_is_causal: {type: bool | None, default: null, doc: A promise that src_mask is causal.}
    tgt_is_causal: {type: bool | None, default: null, doc: A promise that tgt_mask is causal.}
    memory_is_causal: {type: bool, default: false, doc: A promise that memory_mask is causal.}
  output: tgt.shape
  compose: |
    memory = encoder(src, mask=src_mask, src_key_padding_mask=src_key_padding_mask, is_causal=src_is_causal)
    decoder(
        tgt, memory, tgt_mask=tgt_mask, memory_mask=memory_mask, tgt_key_padding_mask=tgt_key_padding_mask,
        memory_key_padding_mask=memory_key_padding_mask, tgt_is_causal=tgt_is_causal,
        memory_is_causal=memory_is_causal)
methods:
  generate_square_subsequent_mask:
    kind: classmethod
    doc: Returns the causal mask for sz positions, with -inf above the diagonal and 0 elsewhere.
    signature: "(sz: int, device: any = None, dtype: dtype | None = None) -> tensor"
    body: return specnn.triu(specnn.full((sz, sz), -inf, dtype=dtype, device=device), 1)
  _reset_parameters: {doc: torch's name for reset_parameters., body: self.reset_parameters()}
examples:
  - options:
      {d_model: 4, nhead: 2, num_encoder_layers: 1, num_decoder_layers: 1, dim_feedforward: 3, dropout: 0.0, activation: gelu}
    src: [3, 2, 4]
    tgt: [2, 2, 4]
bench:
  options: {d_model: 256, num_encoder_layers: 2, num_decoder_layers: 2, dim_feedforward: 1024, batch_first: true}
  src: [8, 64, 256]
  tgt: [8, 64, 256]
reference: torch.nn.Transformer
