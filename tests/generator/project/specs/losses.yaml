format: 1
include: [_loss.yaml]
doc: A power of the difference.
forward:
  elementwise:
    let: {gap: input - target}
    value: gap ** power
    derivatives: {input: power * gap ** (power - 1), target: -power * gap ** (power - 1)}
variants:
  - {module: SquareLoss, constants: {power: 2}, functional: "square_loss(input, target, average=None, reduction='mean')"}
  - module: WeightedLoss
    options: {weight: {type: tensor | None, default: null}}
    constructors: [[weight]]
    buffers: {weight: {value: weight}}
    forward:
      elementwise:
        - when: weight is None
          value: abs(input - target)
          derivatives: {input: sign(input - target), target: null}
        - value: weight * abs(input - target)
          derivatives: {input: weight * sign(input - target), target: null, weight: null}
    examples:
      - options: {weight: {shape: [3], range: [1, 2]}, reduction: none}
        input: [2, 3]
        target: {values: [0, 1, 2]}
