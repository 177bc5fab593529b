format: 1
module: Unfold
include: [_blocks.yaml]
doc: |
  Cuts images into sliding blocks, one in each column of the output.

  Along each axis there are (n + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1 blocks. The
  padding reads as zeros. The batch axis may be left out.
forward:
  inputs: {input: ["*batch", C, H, W]}
  output:
    - "*batch"
    - C * prod(expand(kernel_size, 2))
    - >-
      prod([(n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, d, p, s in
      zip([H, W], expand(kernel_size, 2), expand(dilation, 2), expand(padding, 2), expand(stride, 2))])
  operator: fold.unfold
examples:
  - {options: {kernel_size: 2}, input: [2, 2, 4, 5]}
  - {options: {kernel_size: [2, 4], dilation: 2, padding: [2, 1], stride: 2}, input: [1, 6, 9]}
  - {options: {kernel_size: 3, stride: 3}, input: [1, 2, 7, 9]}
bench: {options: {kernel_size: 3, padding: 1}, input: [8, 16, 56, 56]}
reference: torch.nn.Unfold
