# A loss with one term for each element of an input and a target.
format: 1
forward:
  inputs: {input: ["*"], target: ["*"]}
  output: input.shape if reduction == 'none' else ()
bench: {input: [256, 4096], target: {shape: [256, 4096], range: [0, 1]}}
