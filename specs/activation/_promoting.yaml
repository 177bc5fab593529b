# An activation that takes integers, and gives floats for them.
format: 1
include: [_pointwise.yaml]
forward:
  before: |
    if not input.is_floating_point():
        input = input * 1.0
