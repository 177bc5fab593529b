format: 1
dims: [1, 2, 3]
options:
  padding:
    type: sizes
    length: 2 * dims
    expand: true
    doc: The amounts before and after the last axis, then those of the axis before it. Negative ones crop.
functional: false
forward:
  inputs: {input: ["*batch", "*spatial"]}
  output: ["*batch", "*[n + a + b for n, a, b in zip(spatial, padding[-2::-2], padding[::-2])]"]
  compose: functions.padding.pad(input, padding, '{mode}')
repr: ["{padding}"]
pretty_print: [padding]
reference: torch.nn.{kind}Pad{dims}d
module: "{kind}Pad{dims}d"
common: _{kind}PadNd
variants:
  - doc: Pads with zeros.
    constants: {kind: Zero, mode: constant}
    attributes: {value: "0.0"}
    differences: ["It is not a subclass of ConstantPad{dims}d."]
  - doc: Pads with one value.
    constants: {kind: Constant, mode: constant}
    options:
      value: {type: float, doc: What the padding holds.}
    forward: {compose: "functions.padding.pad(input, padding, 'constant', value)"}
    repr: [padding, value]
    pretty_print: [padding, value]
    examples:
      - {options: {padding: 2, value: 3.5}, input: [2, "*[3] * dims"]}
    bench: {options: {padding: 3, value: 1.0}, input: [4, 32, "*[[4096], [64, 64], [16, 16, 16]][dims - 1]"]}
  - doc: Pads with the input's mirror image, without repeating the edge. Each amount is less than its axis.
    constants: {kind: Reflection, mode: reflect}
  - doc: Pads by repeating the edge.
    constants: {kind: Replication, mode: replicate}
  - doc: Pads each end with what lies at the other. Each amount is at most its axis.
    constants: {kind: Circular, mode: circular}
    checks:
      - {require: "input.ndim - dims in (1, 2)", at: forward,
         message: "expected {dims + 1}D or {dims + 2}D input, got {input.ndim}D"}
examples:
  - {options: {padding: 2}, input: [2, 2, "*[3] * dims"]}
  - {when: dims == 2, options: {padding: [2, -1, 0, 1]}, input: [2, 3, 5]}
bench: {options: {padding: 3}, input: [4, 32, "*[[4096], [64, 64], [16, 16, 16]][dims - 1]"]}
