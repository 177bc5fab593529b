options:
  average: {type: bool | None, default: null, transient: true}
  reduction:
    type: str
    default: mean
    choices: [none, mean, sum]
    convert: functions.reducing.legacy(average, reduction)
forward:
  inputs: {input: ["*"], target: ["*"]}
  output: input.shape if reduction == 'none' else []
  after: functions.reducing.reduce(output, reduction)
