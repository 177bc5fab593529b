format: 1
module: Softmax2d
doc: Turns the channels of each pixel into probabilities.
functional: false
checks:
  - {require: "input.ndim in (3, 4)", at: forward, message: "expected 3D or 4D input, got {input.ndim}D"}
forward:
  inputs: {input: ["*batch", C, H, W]}
  output: input.shape
  compose: specnn.softmax(input, -3)
examples:
  - {input: [2, 3, 4, 5]}
bench: {input: [8, 21, 64, 64]}
reference: torch.nn.Softmax2d
