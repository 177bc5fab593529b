format: 1
module: Dropout{dims}d
dims: [1, 2, 3]
include: [_dropout.yaml]
doc: |
  Zeroes whole channels with probability p in training, and scales the others by 1 / (1 - p).

  Each channel of each sample is drawn by itself. Dropout1d and Dropout3d also take input without the batch
  axis; Dropout2d reads the first two axes as batch and channel at any rank. In eval mode it returns its input.
checks:
  - when: dims == 1
    require: input.ndim == 2 or input.ndim == 3
    at: call
    raises: RuntimeError
    message: expected 2D or 3D input, got {input.ndim}D
  - when: dims == 2
    require: input.ndim == 4
    at: call
    warns: UserWarning
    message: expected 4D input, got {input.ndim}D; its first two axes are taken as batch and channel
  - when: dims == 3
    require: input.ndim == 4 or input.ndim == 5
    at: call
    warns: UserWarning
    message: expected 4D or 5D input, got {input.ndim}D; its first axis is taken as the channel
forward:
  operator: dropout.dropout(input, p=p, mask_axes=2 if dims == 2 or input.ndim == dims + 2 else 1)
functional: dropout{dims}d(input, p=0.5, training=True, inplace=False)
examples:
  - {options: {p: 0.3}, input: [2, 6, "*[3] * dims"]}
  - {input: [2, 3, "*[2] * dims"], mode: eval}
bench: {options: {p: 0.3}, input: [16, 128, "*[[784], [28, 28], [4, 14, 14]][dims - 1]"]}
reference: torch.nn.Dropout{dims}d
