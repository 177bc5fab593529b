format: 1
module: _ConvNd
abstract: true
doc: The base of every convolution. It builds the weight and the bias, and leaves `forward` to subclasses.
options:
  in_channels: {type: int}
  out_channels: {type: int}
  kernel_size: {type: ints}
  stride: {type: ints}
  padding: {type: ints | str}
  dilation: {type: ints}
  transposed: {type: bool}
  output_padding: {type: ints}
  groups: {type: int, min: 1, at: construction}
  bias: {type: bool}
  padding_mode: {type: str, choices: [zeros, reflect, replicate, circular], at: construction}
checks:
  - require: in_channels % groups == 0 and out_channels % groups == 0
    message: "groups must divide in_channels and out_channels, got {groups}, {in_channels} and {out_channels}"
attributes:
  _fan_in: (out_channels if transposed else in_channels) // groups * prod(kernel_size)
  _bound: 1 / sqrt(_fan_in) if _fan_in > 0 else 0
  _reversed_padding_repeated_twice: functions.convolution.explicit_padding(padding, kernel_size, dilation)
parameters:
  weight:
    shape: ["*((in_channels, out_channels // groups) if transposed else (out_channels, in_channels // groups))", "*kernel_size"]
    init: kaiming_uniform(a=sqrt(5))
  bias: {shape: [out_channels], init: "uniform(-_bound, _bound)", when: bias}
repr:
  - "{in_channels}"
  - "{out_channels}"
  - kernel_size
  - stride
  - {show: padding, when: "padding != (0,) * len(kernel_size)"}
  - {show: dilation, when: "dilation != (1,) * len(kernel_size)"}
  - {show: output_padding, when: any(output_padding)}
  - {show: groups, when: groups != 1}
  - {show: "bias={bias is not None}", when: bias is None}
  - {show: padding_mode, when: padding_mode != 'zeros'}
pretty_print: []
variants:
  - {}
  - module: _ConvTransposeNd
    base: _ConvNd
    doc: The base of the transposed convolutions.
    options_class: _ConvNdOptions
    methods:
      _output_padding:
        signature: >-
          (input: tensor, output_size: ints | None, stride: ints, padding: ints, kernel_size: ints,
          num_spatial_dims: int, dilation: ints | None = None) -> ints
        body: |
          if output_size is None:
              return output_padding
          steps = dilation or (1,) * num_spatial_dims
          return functions.convolution.output_padding_for(output_size, input.shape, kernel_size, stride, padding, steps)
