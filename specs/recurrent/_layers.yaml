constants: {projects: false}
options:
  input_size: {type: int, doc: Features in each step of the input.}
  hidden_size: {type: int, doc: Features in the hidden state.}
  num_layers: {type: int, default: 1, min: 1, max: 10000, at: construction, doc: "Layers, each reading the output of the one before."}
  nonlinearity: {when: gates == 1, type: str, default: tanh, choices: [tanh, relu], at: construction, doc: The activation.}
  bias: {type: bool, default: true, doc: Learn the biases.}
  batch_first:
    type: bool
    default: false
    doc: "Input and output are (N, L, features) instead of (L, N, features). It does not apply to hx."
  dropout: {type: float, default: 0.0, doc: "In training, the chance of dropping a value between two layers."}
  bidirectional: {type: bool, default: false, doc: "Also run each layer backwards, and join the two outputs."}
  proj_size: {when: projects, type: int, default: 0, min: 0, at: construction, doc: "If not 0, project the hidden state to this size."}
checks:
  - require: isinstance(bias, bool) and isinstance(batch_first, bool)
    raises: TypeError
    message: "bias and batch_first must be bools, got {bias!r} and {batch_first!r}"
  - require: isinstance(input_size, int) and isinstance(hidden_size, int)
    raises: TypeError
    message: "input_size and hidden_size must be ints, got {input_size!r} and {hidden_size!r}"
  - require: input_size > 0 and hidden_size > 0
    message: "input_size and hidden_size must be positive, got {input_size} and {hidden_size}"
  - require: functions.recurrence.is_number(dropout) and 0 <= dropout <= 1
    message: "dropout must be a number from 0 to 1, got {dropout!r}"
  - require: dropout == 0 or num_layers > 1
    warns: UserWarning
    message: "dropout={dropout} has no effect, because it acts between layers and there is one"
attributes:
  _bound: 1 / sqrt(hidden_size)
parameters:
  _layers:
    for: layer in range(num_layers) for suffix in (['', '_reverse'] if bidirectional else [''])
    each:
      weight_ih_l{layer}{suffix}:
        shape: [gates * hidden_size, (proj_size or hidden_size) * (2 if bidirectional else 1) if layer else input_size]
        init: uniform(-_bound, _bound)
      weight_hh_l{layer}{suffix}: {shape: [gates * hidden_size, proj_size or hidden_size], init: "uniform(-_bound, _bound)"}
      bias_ih_l{layer}{suffix}: {shape: [gates * hidden_size], init: "uniform(-_bound, _bound)", when: bias}
      bias_hh_l{layer}{suffix}: {shape: [gates * hidden_size], init: "uniform(-_bound, _bound)", when: bias}
      weight_hr_l{layer}{suffix}: {shape: [proj_size, hidden_size], init: "uniform(-_bound, _bound)", when: proj_size > 0}
forward:
  inputs:
    input: {type: tensor | any, doc: "(L, N, input_size), (L, input_size) without a batch, or a PackedSequence."}
    hx:
      type: tensor | any
      default: null
      doc: "The initial state, (num_layers * directions, N, size), or an LSTM's pair of them. None is zeros."
  returns: any
  compose: |
    functions.recurrence.run_layers(
        '{name}', mode, input, hx, _layers, bidirectional=bidirectional, batch_first=batch_first,
        dropout_p=dropout if training else 0.0)
methods:
  flatten_parameters: {doc: "Does nothing, as in torch on a CPU: the weights are packed on each call.", body: return None}
  all_weights:
    kind: property
    doc: The parameters of each layer and direction.
    body: return [[weight for weight in weights if weight is not None] for weights in _layers]
repr:
  - "{input_size}"
  - "{hidden_size}"
  - {show: proj_size, when: proj_size != 0}
  - {show: num_layers, when: num_layers != 1}
  - {show: bias, when: not bias}
  - {show: batch_first, when: batch_first}
  - {show: dropout, when: dropout != 0}
  - {show: bidirectional, when: bidirectional}
examples:
  - {options: {input_size: 3, hidden_size: 4}, input: [3, 2, 3]}
  - {options: {input_size: 2, hidden_size: 3, num_layers: 2, bidirectional: true, batch_first: true}, input: [2, 3, 2]}
  - {when: projects, options: {input_size: 2, hidden_size: 3, proj_size: 2, bias: false}, input: [4, 2]}
bench: {options: {input_size: 128, hidden_size: 256}, input: [64, 16, 128]}
reference: torch.nn.{name}
differences: ["RNNBase lacks the methods check_*, get_expected_* and permute_hidden."]
