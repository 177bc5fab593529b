format: 1
options:
  kernel_size: {type: sizes, length: 2, doc: Height and width of a block.}
  dilation: {type: sizes, length: 2, default: 1, doc: Distance between the elements of a block.}
  padding: {type: sizes, length: 2, default: 0, doc: Margin on each side of the image.}
  stride: {type: sizes, length: 2, default: 1, doc: Distance between blocks.}
