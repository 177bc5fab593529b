format: 1
dims: [1, 2, 3]
options:
  output_size: {type: any, doc: "An int, or one for each pooled axis. None in a sequence keeps that axis."}
forward:
  inputs: {input: ["*batch", C, "*spatial"]}
  output:
    output: ["*batch", C, "*[n if m is None else m for n, m in zip(spatial, expand(output_size, dims))]"]
repr: [output_size]
variants:
  - module: AdaptiveAvgPool{dims}d
    doc: |
      Averages windows that are sized to give the output a chosen size.

      Along an axis of `n` elements, output `i` of `m` covers `floor(i * n / m)` up to `ceil((i + 1) * n / m)`.
    common: _AdaptiveAvgPoolNd
    options_class: AdaptiveAvgPoolOptions
    functional: adaptive_avg_pool{dims}d
    forward:
      operator: adaptive_pool.adaptive_avg_pool(input, dims=dims, output_size=output_size)
    reference: torch.nn.AdaptiveAvgPool{dims}d
    differences: [An output size of 1 does not lift the checks on the input's rank and on its empty axes.]
  - module: AdaptiveMaxPool{dims}d
    doc: Takes the maxima of the windows that adaptive average pooling uses.
    common: _AdaptiveMaxPoolNd
    options_class: AdaptiveMaxPoolOptions
    options:
      return_indices: {type: bool, default: false, doc: Also return each maximum's flat position in its channel.}
    functional: adaptive_max_pool{dims}d(input, output_size, return_indices=False)
    forward:
      output:
        indices: {shape: output, dtype: int64, when: return_indices}
      operator: adaptive_pool.adaptive_max_pool(input, dims=dims, output_size=output_size)
      after: output if return_indices else output[0]
    functionals:
      adaptive_max_pool{dims}d_with_indices:
        signature: (input, output_size, return_indices=False) -> any
        doc: "`adaptive_max_pool{dims}d`, which returns the indices whatever `return_indices` says."
        compose: F.adaptive_max_pool{dims}d(input, output_size, True)
    reference: torch.nn.AdaptiveMaxPool{dims}d
examples:
  - {options: {output_size: 1}, input: [2, 3, "*[3] * dims"]}
  - {options: {output_size: 3}, input: [2, "*[5] * dims"]}
bench:
  - {options: {output_size: 1}, input: [16, 512, "*[[128], [7, 7], [4, 7, 7]][dims - 1]"]}
  - {options: {output_size: 6}, input: [8, 64, "*[[1000], [32, 32], [16, 16, 16]][dims - 1]"]}
