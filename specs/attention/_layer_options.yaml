options:
  d_model: {type: int, doc: Features of the input and of the output.}
  nhead: {type: int, doc: Attention heads.}
  dim_feedforward: {type: int, default: 2048, doc: Features inside the feed-forward block.}
  dropout: {type: float, default: 0.1, doc: "In training, the chance of dropping a value."}
  activation:
    type: str | callable | module
    default_expression: F.relu
    convert: F.relu if activation == 'relu' else F.gelu if activation == 'gelu' else activation
    doc: "'relu', 'gelu', or a function or module, for the feed-forward block."
  layer_norm_eps: {type: float, default: 1e-5, doc: The eps of every LayerNorm.}
  batch_first: {type: bool, default: false, doc: "Tensors are (N, L, features) instead of (L, N, features)."}
  norm_first: {type: bool, default: false, doc: Normalise before each block instead of after its residual sum.}
  bias: {type: bool, default: true, doc: Learn the biases of every Linear and LayerNorm.}
checks:
  - require: not isinstance(activation, str)
    raises: RuntimeError
    message: "activation must be 'relu', 'gelu' or a callable, got {activation!r}"
repr: []
