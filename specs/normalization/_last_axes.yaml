format: 1
options:
  normalized_shape:
    type: int | ints
    convert: expand(normalized_shape, 1)
    doc: Sizes of the last axes of the input, which are normalised together.
  eps: {doc: Added under the square root.}
  elementwise_affine: {type: bool, default: true, doc: Learn a scale for each element.}
parameters:
  weight: {shape: normalized_shape, init: ones, when: elementwise_affine}
