format: 1
module: "{name}Cell"
doc: |
  One time step of {name}. It returns the new state, in the form of hx.

  Parameters start uniform within 1 / sqrt(hidden_size).
base: RNNCellBase
variants:
  - module: RNNCellBase
    abstract: true
    base: null
    doc: The base of the recurrent cells. Its weights have `num_chunks` rows for each hidden feature.
    options: {num_chunks: {type: int, default: 1}, nonlinearity: null}
    attributes: {gates: num_chunks}
    forward: null
    repr: ["{input_size}", "{hidden_size}", {show: "bias={bias}", when: bias is not True}]
  - constants: {name: RNN, gates: 1}
    checks:
      - require: nonlinearity in ('tanh', 'relu')
        at: forward
        raises: RuntimeError
        message: "nonlinearity must be 'tanh' or 'relu', got {nonlinearity!r}"
  - constants: {name: LSTM, gates: 4}
  - constants: {name: GRU, gates: 3}
options:
  input_size: {type: int, doc: Features in the input.}
  hidden_size: {type: int, doc: Features in the hidden state.}
  bias: {type: bool, default: true, doc: Learn the biases.}
  nonlinearity: {when: gates == 1, type: str, default: tanh, doc: "The activation, 'tanh' or 'relu'."}
attributes:
  _bound: 1 / sqrt(hidden_size) if hidden_size > 0 else 0
parameters:
  weight_ih: {shape: [gates * hidden_size, input_size], init: "uniform(-_bound, _bound)"}
  weight_hh: {shape: [gates * hidden_size, hidden_size], init: "uniform(-_bound, _bound)"}
  bias_ih: {shape: [gates * hidden_size], init: "uniform(-_bound, _bound)", when: bias}
  bias_hh: {shape: [gates * hidden_size], init: "uniform(-_bound, _bound)", when: bias}
forward:
  inputs:
    input: ["*batch", C]
    hx:
      type: tensor | any
      default: null
      doc: "The state, (*batch, hidden_size), or an LSTM's pair of hidden and cell states. None is zeros."
  returns: any
  compose: |
    mode = ('RNN_TANH' if nonlinearity == 'tanh' else 'RNN_RELU') if gates == 1 else '{name}'
    functions.recurrence.run_cell('{name}Cell', mode, input, hx, (weight_ih, weight_hh, bias_ih, bias_hh))
functional: false
repr:
  - "{input_size}"
  - "{hidden_size}"
  - {show: "bias={bias}", when: bias is not True}
  - {show: "nonlinearity={nonlinearity}", when: gates == 1 and nonlinearity != 'tanh'}
examples:
  - {options: {input_size: 3, hidden_size: 4}, input: [2, 3]}
  - {when: gates != 4, options: {input_size: 3, hidden_size: 2, bias: false}, input: [3], hx: [2]}
bench: {options: {input_size: 256, hidden_size: 512}, input: [32, 256]}
reference: torch.nn.{name}Cell
