# What every activation of one tensor has in common.
format: 1
forward:
  inputs: {input: ["*"]}
  output: input.shape
bench: {input: [256, 4096]}
