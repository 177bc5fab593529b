format: 1
functional: largest(input)
doc: The largest value along the last axis, and where it is.
forward:
  inputs: {input: ["*batch", L]}
  output: {values: batch, indices: {shape: values, dtype: int64}}
  operator: scaling.largest
functionals:
  doubled:
    signature: (input, inplace=False)
    doc: Twice the input.
    inplace: inplace
    compose: input * 2
