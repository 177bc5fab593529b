format: 1
module: MarginRankingLoss
include: [_loss.yaml]
doc: "`max(0, margin - target * (input1 - input2))`: a target of 1 wants the first input higher, and -1 the second."
options:
  margin: {type: float, default: 0.0, doc: The lead that costs nothing.}
constructors: [[margin, size_average, reduce]]
checks:
  - require: input1.ndim == input2.ndim == target.ndim
    at: call
    raises: RuntimeError
    message: "the inputs and target must have equally many axes, got {input1.ndim}, {input2.ndim} and {target.ndim}"
forward:
  inputs: {input1: ["*"], input2: ["*"], target: ["*"]}
  output: input1.shape if reduction == 'none' else ()
  formula:
    let: {shortfall: margin - target * (input1 - input2)}
    value: where(shortfall < 0, 0, shortfall)
functional: margin_ranking_loss(input1, input2, target, margin=0, size_average=None, reduce=None, reduction='mean')
examples:
  - {options: {margin: 0.5}, input1: [4], input2: [4], target: {values: [1.0, -1.0, -1.0, 1.0]}}
bench: {input1: [1048576], input2: [1048576], target: [1048576]}
reference: torch.nn.MarginRankingLoss
