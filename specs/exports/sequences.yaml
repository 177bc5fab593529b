format: 1
exports:
  specnn.nn.utils.rnn:
    specnn_runtime._nn.sequences:
      [PackedSequence, invert_permutation, pack_padded_sequence, pack_sequence, pad_packed_sequence,
       pad_sequence, unpack_sequence, unpad_sequence]
