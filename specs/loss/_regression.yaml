# A loss of the difference between an input and a target.
format: 1
include: [_pair.yaml]
checks:
  - require: input.shape == target.shape
    at: call
    warns: UserWarning
    message: "a target of shape {list(target.shape)} is broadcast against an input of shape {list(input.shape)}"
examples:
  - {input: [3, 7], target: [3, 7]}
  - {options: {reduction: none}, input: [3, 7], target: [3, 7]}
