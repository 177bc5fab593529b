format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.arranging:
      [hsplit, vsplit, dsplit, split_with_sizes, split_with_sizes as unsafe_split_with_sizes, diagflat]
    specnn_runtime._tensor.functions.calculus: [logcumsumexp]
    specnn_runtime._tensor.functions.conveniences: [is_nonzero, is_same_size, is_signed]
    specnn_runtime._tensor.functions.copies: [narrow_copy, diagonal_scatter, select_scatter, slice_scatter]
    specnn_runtime._tensor.functions.covariance: [cov, corrcoef]
    specnn_runtime._tensor.functions.histograms: [histc, histogram]
    specnn_runtime._tensor.functions.placing: [put, index_reduce, nonzero_static]
    specnn_runtime._tensor.functions.products: [addmv_]
    specnn_runtime._tensor.functions.shapes: [chunk as unsafe_chunk, tensor_split_by_size as unsafe_split]
    specnn_runtime._tensor.functions.statistics: [nanquantile, nanmedian, msort, hash_tensor]
  methods:
    specnn_runtime._tensor.functions.arranging: [sum_to_size]
    specnn_runtime._tensor.functions.conveniences: [apply_]
    specnn_runtime._tensor.functions.placing: [put_, index_reduce_]
    specnn_runtime._tensor.functions.products: [baddbmm_]
    specnn_runtime._tensor.functions.reductions: [cumprod_]
    specnn_runtime._tensor.functions.draws: [cauchy_, log_normal_, geometric_]
    specnn_runtime._tensor.functions.shapes: [transpose_ as swapaxes_, transpose_ as swapdims_]
    specnn_runtime._tensor.functions.unsupported:
      [chalf, to_dense, sparse as to_sparse, sparse as to_sparse_coo, sparse as to_sparse_csr,
       sparse as to_sparse_csc, sparse as to_sparse_bsr, sparse as to_sparse_bsc]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.arranging:
      [atleast_3d, dstack, block_diag, cartesian_prod, combinations, unravel_index]
    specnn_runtime._tensor.functions.calculus: [gradient, trapezoid, trapezoid as trapz, cumulative_trapezoid]
    specnn_runtime._tensor.functions.conveniences: [can_cast, scalar_tensor]
    specnn_runtime._tensor.functions.conversion: [detach_, fill_, zero_]
    specnn_runtime._tensor.functions.copies:
      [alias_copy, detach_copy, diagonal_copy, expand_copy, permute_copy, select_copy, slice_copy, split_copy,
       split_with_sizes_copy, squeeze_copy, t_copy, transpose_copy, unbind_copy, unfold_copy, unsqueeze_copy,
       view_copy, view_as_complex_copy, view_as_real_copy, fill]
    specnn_runtime._tensor.functions.draws: [poisson, binomial]
    specnn_runtime._tensor.functions.histograms: [histogramdd]
    specnn_runtime._tensor.functions.indexing: [index_put_]
    specnn_runtime._tensor.functions.joining: [vstack as row_stack]
    specnn_runtime._tensor.functions.unsupported:
      [sparse as sparse_coo_tensor, sparse as sparse_csr_tensor, sparse as sparse_csc_tensor,
       sparse as sparse_bsr_tensor, sparse as sparse_bsc_tensor, sparse as sparse_compressed_tensor,
       quantized as quantize_per_tensor, quantized as quantize_per_channel]
