# A loss that also takes the two flags which `reduction` replaced. `constructors` gives their places.
format: 1
include: [_reduction.yaml]
options:
  size_average: {type: bool | None, default: null, transient: true, doc: Deprecated. False means `reduction='sum'`.}
  reduce: {type: bool | None, default: null, transient: true, doc: Deprecated. False means `reduction='none'`.}
  reduction:
    convert: functions.losses.chosen_reduction(size_average, reduce, reduction)
constructors: [[size_average, reduce]]
