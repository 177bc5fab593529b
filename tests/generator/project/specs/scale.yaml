format: 1
module: Scale{dims}d
dims: [1, 2]
doc: Multiplies the last {dims} axes by a learned tensor.
options:
  size: {type: sizes, expand: true}
  shift_size: {type: sizes, default_from: size}
  gain: {type: float, default: 1e-1, min: 0, max: 10, raises: RuntimeError}
  tag: {type: str, default: plain, choices: [plain, fancy], when: dims > 1}
  shift: {type: bool, default: true, keyword_only: true}
attributes:
  _start: 1 / prod(size)
parameters:
  weight: {shape: size, init: constant(_start)}
  shift: {shape: ["*expand(shift_size, dims)"], when: shift}
buffers:
  calls: {shape: [], dtype: int64}
  scratch: {shape: [2], init: ones, persistent: false}
checks:
  - {require: input.ndim >= dims, at: forward, message: "expected at least {dims} axes, got {input.ndim}"}
  - {require: gain != 0, when: training, at: call, warns: UserWarning, message: "gain {gain!r} stops learning"}
forward:
  inputs: {input: ["*batch", "*spatial"]}
  output: ["*batch", "*size"]
  setup: |
    if training:
        calls.add_(1)
    else:
        gain = gain * 2
  operator: scaling.scale(input, weight, gain=gain)
  after: output if shift is None else output + shift
functional: scale(input, weight, shift=None, training=False, gain=1.0)
methods:
  forget: {doc: Starts counting again., resets: [calls]}
  count: {kind: property, signature: () -> int, body: return int(calls.item())}
  like:
    kind: classmethod
    signature: "(tensor, gain=1.0) -> self"
    body: return cls(tuple(tensor.shape), gain=gain)
repr: ["{size}", gain, tag, {show: shift, when: not options.shift}]
examples:
  - {options: {size: 3}, input: [2, "*[3] * dims"], mode: eval}
