# An activation that may overwrite its input. `constructors` puts its own options in front.
format: 1
include: [_pointwise.yaml]
options:
  inplace: {type: bool, default: false, doc: Write the result into the input.}
forward:
  inplace: inplace
repr: [{show: inplace, when: inplace}]
