format: 1
module: Fold
include: [_blocks.yaml]
doc: |
  Adds sliding blocks up into images, the transpose of Unfold.

  Each column of the input is one block, channel by channel. Overlapping elements add up, and those that land
  in the padding are discarded. The batch axis may be left out.
options:
  output_size: {type: sizes, length: 2, doc: Height and width of the images.}
constructors: [[output_size, kernel_size]]
forward:
  inputs: {input: ["*batch", rows, blocks]}
  output: ["*batch", "rows // prod(expand(kernel_size, 2))", "*expand(output_size, 2)"]
  operator: fold.fold
functional: fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)
repr: [output_size, kernel_size, dilation, padding, stride]
examples:
  - {options: {output_size: [4, 5], kernel_size: 2}, input: [2, 8, 12]}
  - {options: {output_size: 8, kernel_size: 3, dilation: 2, padding: [2, 1], stride: 2}, input: [9, 12]}
  - {options: {output_size: [6, 9], kernel_size: 3, stride: 3}, input: [1, 18, 6]}
bench: {options: {output_size: 56, kernel_size: 3, padding: 1}, input: [8, 144, 3136]}
reference: torch.nn.Fold
