format: 1
module: ChannelShuffle
doc: Splits the channels into groups and interleaves them, taking one from each group in turn.
options:
  groups: {type: int, doc: How many groups. It divides the channels.}
forward:
  inputs: {input: [N, C, "*spatial"]}
  output: input.shape
  operator: shuffling.channel_shuffle
examples:
  - {options: {groups: 2}, input: [2, 6, 2, 3]}
bench: {options: {groups: 2}, input: [16, 116, 28, 28]}
reference: torch.nn.ChannelShuffle
