format: 1
functionals:
  pad:
    signature: "(input: tensor, pad: ints, mode='constant', value: float | None = None)"
    doc: |
      Pads the last axes of `input`, or crops them where an amount is negative.

      `pad` holds the amounts before and after the last axis, then those of the axis before it, and so on.
      Mode `constant` fills with `value`, by default 0. Modes `reflect`, `replicate` and `circular` pad one to
      three axes that follow the channels.
    compose: functions.padding.pad(input, pad, mode, value)
