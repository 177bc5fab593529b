# The functionals that torch also has at its top level.
format: 1
lazy_exports:
  specnn:
    specnn.nn.functional:
      [adaptive_avg_pool1d, alpha_dropout, avg_pool1d, bilinear, celu, celu_, channel_shuffle, conv1d, conv2d,
       conv3d, conv_transpose1d, conv_transpose2d, conv_transpose3d, cosine_similarity, dropout,
       feature_alpha_dropout, hardshrink, max_pool1d, max_pool1d_with_indices, max_pool2d, max_pool3d,
       adaptive_max_pool1d_with_indices as adaptive_max_pool1d, pairwise_distance, pdist, pixel_shuffle,
       pixel_unshuffle, prelu, rms_norm, rrelu, rrelu_, selu, selu_, threshold, threshold_]
    specnn_runtime._functions.low_level:
      [batch_norm, group_norm, layer_norm, native_batch_norm, native_group_norm, native_layer_norm,
       constant_pad_nd, grid_sampler, grid_sampler as grid_sampler_2d, grid_sampler as grid_sampler_3d]
