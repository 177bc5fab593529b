format: 1
module: Conv{dims}d
dims: [1, 2, 3]
base: _ConvNd
common: _Conv
constants: {transpose: false}
doc: |
  Slides learned filters over the spatial axes (a cross-correlation, as in torch).

  The weight and the bias start uniform within `1 / sqrt(fan_in)` of zero.
options:
  in_channels: {type: int, min: 0, at: construction, raises: RuntimeError, doc: Channels in the input.}
  out_channels: {type: int, min: 0, at: construction, raises: RuntimeError, doc: Channels in the output.}
  kernel_size: {type: sizes, expand: true, doc: Size of each filter.}
  stride: {type: sizes, default: 1, expand: true, doc: Step from one window to the next.}
  padding:
    type: sizes | str
    default: 0
    expand: true
    doc: Added to both sides of each axis; or `valid` for none, or `same` to keep the size.
  output_padding:
    when: transpose
    type: sizes
    default: 0
    expand: true
    doc: Added to the end of each axis of the output.
  dilation: {type: sizes, default: 1, expand: true, doc: Step between a filter's taps.}
  groups: {type: int, default: 1, min: 1, at: construction, doc: Blocks of channels that are convolved apart.}
  bias: {type: bool, default: true, doc: Learn a shift for each output channel.}
  padding_mode:
    type: str
    default: zeros
    choices: [zeros, reflect, replicate, circular]
    at: construction
    doc: What the padding holds.
attributes:
  transposed: transpose
  _fan_in: (out_channels if transpose else in_channels) // groups * prod(kernel_size)
  _bound: 1 / sqrt(_fan_in) if _fan_in > 0 else 0
parameters:
  weight: {shape: [out_channels, in_channels // groups, "*kernel_size"], init: kaiming_uniform(a=sqrt(5))}
  bias: {shape: [out_channels], init: "uniform(-_bound, _bound)", when: bias}
checks:
  - require: in_channels % groups == 0 and out_channels % groups == 0
    message: "groups must divide in_channels and out_channels, got {groups}, {in_channels} and {out_channels}"
  - require: padding == 'valid' or (padding == 'same' and max(stride) == 1)
    when: not transpose and isinstance(padding, str)
    message: "expected padding 'valid', or 'same' with stride 1; got {padding!r} with stride {stride}"
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output:
    - "*batch"
    - out_channels
    - >-
      *[n if padding == 'same' else (n + 2 * p - d * (k - 1) - 1) // s + 1 for n, k, s, p, d in
      zip(spatial, kernel_size, stride, expand(0 if isinstance(padding, str) else padding, dims), dilation)]
  operator: >-
    convolution.convolution(input, weight, bias, dims=dims, transposed=transpose, stride=stride, padding=padding,
    output_padding=output_padding if transpose else 0, dilation=dilation, groups=groups)
functional: conv{dims}d(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)
lazy: {module: "LazyConv{dims}d", infer: {in_channels: "input.shape[-1 - dims]"}}
repr:
  - "{in_channels}"
  - "{out_channels}"
  - kernel_size
  - stride
  - {show: padding, when: "padding != (0,) * dims"}
  - &dilation {show: dilation, when: "dilation != (1,) * dims"}
  - &extra {show: "output_padding={output_padding if transpose else 0}", when: transpose and any(output_padding)}
  - &groups {show: groups, when: groups != 1}
  - &bias {show: "bias={bias is not None}", when: bias is None}
  - {show: padding_mode, when: padding_mode != 'zeros'}
pretty_print:
  - "{in_channels}"
  - "{out_channels}"
  - kernel_size
  - stride
  - {show: padding, when: "padding != (0,) * dims and not isinstance(padding, str)"}
  - {show: "padding='{padding}'", when: "isinstance(padding, str)"}
  - *dilation
  - *extra
  - *groups
  - *bias
  - {show: "padding_mode=k{padding_mode.title()}", when: padding_mode != 'zeros'}
examples:
  - {options: {in_channels: 2, out_channels: 3, kernel_size: 3, stride: 2, padding: 1}, input: [2, 2, "*[4] * dims"]}
  - {options: {in_channels: 2, out_channels: 2, kernel_size: 2, dilation: 2, groups: 2}, input: [2, "*[4] * dims"]}
bench:
  options: {in_channels: 64, out_channels: 64, kernel_size: 3, padding: 1}
  input: [4, 64, "*[[3136], [56, 56], [8, 20, 20]][dims - 1]"]
reference: torch.nn.Conv{dims}d
differences:
  - Integer tensors are refused.
  - when: dims == 2
    text: >-
      Larger float32 3x3 convolutions use Winograd's algorithm, whose rounding errors are a few millionths of the
      largest output nearby, unless backends.mkldnn.enabled is False.
  - On x86, subnormal numbers count as zero.
variants:
  - attributes:
      output_padding: (0,) * dims
      _reversed_padding_repeated_twice: functions.convolution.explicit_padding(padding, kernel_size, dilation)
    forward: {setup: "return self._conv_forward(input, weight, bias)"}
    methods:
      _conv_forward:
        doc: Convolves with the given weight and bias. Subclasses call or override it, as in torch.
        signature: "(input: tensor, weight: tensor, bias: tensor | None) -> tensor"
        body: |
          if padding_mode == 'zeros':
              return F.conv{dims}d(input, weight, bias, stride, padding, dilation, groups)
          padded = F.pad(input, functions.convolution.explicit_padding(padding, kernel_size, dilation), padding_mode)
          return F.conv{dims}d(padded, weight, bias, stride, (0,) * dims, dilation, groups)
  - module: ConvTranspose{dims}d
    base: _ConvTransposeNd
    common: _ConvTranspose
    constants: {transpose: true}
    doc: |
      The transpose of a convolution: each input element adds a scaled filter to the output.

      The weight and the bias start uniform within `1 / sqrt(fan_in)` of zero.
    constructors:
      - [in_channels, out_channels, kernel_size, stride, padding, output_padding, groups, bias, dilation]
    options:
      padding: {type: sizes, doc: Cut from both sides of each axis of the output.}
      padding_mode: {choices: [zeros]}
    parameters:
      weight: {shape: [in_channels, out_channels // groups, "*kernel_size"]}
    forward:
      inputs:
        output_size: {type: ints | None, default: null, doc: Chooses the output padding that gives this size.}
      output:
        - "*batch"
        - out_channels
        - >-
          *(output_size[-dims:] if output_size else [(n - 1) * s - 2 * p + d * (k - 1) + extra + 1
          for n, k, s, p, d, extra in zip(spatial, kernel_size, stride, padding, dilation, output_padding)])
      setup: |
        if output_size is not None:
            output_padding = functions.convolution.output_padding_for(
                output_size, input.shape, kernel_size, stride, padding, dilation
            )
    functional: >-
      conv_transpose{dims}d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)
    lazy: {module: "LazyConvTranspose{dims}d"}
    reference: torch.nn.ConvTranspose{dims}d
