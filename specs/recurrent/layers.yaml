format: 1
module: "{name}"
include: [_layers.yaml]
base: RNNBase
variants:
  - constants: {name: RNNBase, projects: true}
    abstract: true
    base: null
    doc: The base of the recurrent layers. `mode` says which of them it computes.
    options:
      mode: {type: str, choices: [RNN_TANH, RNN_RELU, LSTM, GRU], at: construction}
      nonlinearity: null
    constructors: [[mode]]
    attributes: {gates: "4 if mode == 'LSTM' else 3 if mode == 'GRU' else 1"}
  - constants: {name: RNN, gates: 1}
    doc: |
      Elman's recurrent network. It returns every step's output and the final hidden state.

      h' = nonlinearity(W_ih x + b_ih + W_hh h + b_hh). Parameters start uniform within 1 / sqrt(hidden_size).
    attributes: {mode: "'RNN_TANH' if nonlinearity == 'tanh' else 'RNN_RELU'", proj_size: '0'}
  - constants: {name: LSTM, gates: 4, projects: true}
    doc: |
      Long short-term memory. It returns every step's output, and the final hidden and cell states as a pair.

      W_ih x + b_ih + W_hh h + b_hh is split into i, f, g and o. Then c' = sigmoid(f) c + sigmoid(i) tanh(g) and
      h' = sigmoid(o) tanh(c'), times W_hr if it projects. Parameters start uniform within 1 / sqrt(hidden_size).
    attributes: {mode: "'LSTM'"}
    checks:
      - require: proj_size < hidden_size
        message: "proj_size must be less than hidden_size, got {proj_size} and {hidden_size}"
  - constants: {name: GRU, gates: 3}
    doc: |
      Gated recurrent units. It returns every step's output and the final hidden state.

      a = W_ih x + b_ih and b = W_hh h + b_hh are each split into r, z and n. Then r = sigmoid(a_r + b_r),
      z = sigmoid(a_z + b_z) and h' = (1 - z) tanh(a_n + r b_n) + z h. Parameters start uniform within
      1 / sqrt(hidden_size).
    attributes: {mode: "'GRU'", proj_size: '0'}
