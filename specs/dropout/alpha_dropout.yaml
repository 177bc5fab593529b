format: 1
module: AlphaDropout
include: [_dropout.yaml]
base: null
common: _DropoutNd
doc: |
  Dropout for SELU networks, which keeps a mean of 0 and a variance of 1.

  In training each element is set, with probability p, to the value at which SELU saturates; then all are
  scaled and shifted. In eval mode it returns its input.
options:
  inplace: {doc: "Write the result into the input. As in torch, only the functional does so."}
forward:
  setup: inplace = False
  operator: dropout.dropout(input, p=p, alpha=True)
functional: alpha_dropout(input, p=0.5, training=False, inplace=False)
examples:
  - {options: {p: 0.3}, input: [2, 6, 7]}
  - {input: [2, 3, 4], mode: eval}
bench: {options: {p: 0.1}, input: [16, 128, 28, 28]}
reference: torch.nn.AlphaDropout
variants:
  - {}
  - module: FeatureAlphaDropout
    doc: |
      Alpha dropout of whole channels, for SELU networks.

      In training each channel of each sample is set, with probability p, to the value at which SELU
      saturates; then all are scaled and shifted. In eval mode it returns its input.
    forward:
      operator: dropout.dropout(input, p=p, alpha=True, mask_axes=2)
    functional: feature_alpha_dropout(input, p=0.5, training=False, inplace=False)
    reference: torch.nn.FeatureAlphaDropout
