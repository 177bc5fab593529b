format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.complex_numbers:
      [angle, sgn, conj, conj as conj_physical, resolve_conj, resolve_conj as resolve_neg, is_conj,
       is_conj as is_neg, isreal, adjoint]
    specnn_runtime._tensor.functions.reductions:
      [sum, nansum, mean, nanmean, prod, amax, amin, any, all, count_nonzero, var, std, logsumexp, dist,
       cumsum, cumprod, trace, renorm]
    specnn_runtime._tensor.functions.statistics: [aminmax, quantile, mode, unique_consecutive]
    specnn_runtime._tensor.functions.sorting:
      [argmax, argmin, max, min, argsort, sort, topk, kthvalue, median, cummax, cummin, unique, bincount]
    specnn_runtime._tensor.functions.shapes:
      [reshape, flatten, ravel, unflatten, squeeze, unsqueeze, permute, transpose, t, movedim, select, narrow,
       unbind, chunk, tensor_split, diagonal, transpose as swapaxes, transpose as swapdims,
       movedim as moveaxis, expand as broadcast_to]
    specnn_runtime._tensor.functions.joining:
      [flip, roll, rot90, tile, repeat_interleave, tril, triu, diag, diag_embed, diff, fliplr, flipud]
    specnn_runtime._tensor.functions.indexing:
      [index_select, index_put, index_add, index_copy, index_fill, gather, take, take_along_dim, scatter,
       scatter_add, scatter_reduce, masked_select, masked_scatter, nonzero, nonzero as argwhere]
    specnn_runtime._tensor.functions.products: [matmul, mm, bmm, mv, dot, outer, cross, addmm, addmv, baddbmm]
    specnn_runtime._tensor.functions.sampling: [bernoulli, multinomial]
    specnn_runtime._tensor.functions.conversion: [clone, detach]
    specnn_runtime._tensor.functions.inspection: [numel, is_floating_point, is_complex]
    specnn_runtime._tensor.functions.softmax: [softmax, log_softmax]
  properties:
    specnn_runtime._tensor.functions.complex_numbers: [real, imag, hermitian as H, adjoint as mH]
  methods:
    specnn_runtime._tensor.functions.complex_numbers: [sgn_, conj_physical_]
    specnn_runtime._tensor.functions.reductions: [renorm_, cumsum_]
    specnn_runtime._tensor.functions.shapes:
      [view, view_as, reshape_as, squeeze_, unsqueeze_, transpose_, t_, expand, expand_as, unfold,
       tensor_split_by_size as split]
    specnn_runtime._tensor.functions.joining: [repeat, tril_, triu_]
    specnn_runtime._tensor.functions.indexing:
      [index_put_, index_add_, index_copy_, index_fill_, scatter_, scatter_add_, scatter_reduce_,
       masked_scatter_]
    specnn_runtime._tensor.functions.products: [addmm_]
    specnn_runtime._tensor.functions.creation: [new, new_tensor, new_empty, new_full, new_zeros, new_ones]
    specnn_runtime._tensor.functions.sampling: [bernoulli_, uniform_, normal_, exponential_, random_]
    specnn_runtime._tensor.functions.conversion:
      [detach_, contiguous, is_contiguous, to, type_as, cpu, cuda, copy_, fill_, zero_, fill_diagonal_,
       as_bool as bool, as_byte as byte, as_char as char, as_short as short, as_int as int, as_long as long,
       as_half as half, as_float as float, as_double as double,
       as_bfloat16 as bfloat16, as_cfloat as cfloat, as_cdouble as cdouble, tensor_type as type]
    specnn_runtime._tensor.functions.inspection:
      [get_device, dim, size, stride, element_size, item, tolist, numpy, data_ptr, numel as nelement,
       dim as ndimension, length as __len__, iterate as __iter__, contains as __contains__,
       to_bool as __bool__, to_float as __float__, to_int as __int__,
       to_complex as __complex__, to_index as __index__,
       formatted as __format__, dlpack as __dlpack__,
       dlpack_device as __dlpack_device__, reduce as __reduce__, set_state as __setstate__,
       deep_copy as __deepcopy__]
    specnn_runtime._tensor.functions.subscripts: [getitem as __getitem__, setitem as __setitem__]
    specnn_runtime._tensor.printing: [text as __repr__]
  operators:
    specnn_runtime._tensor.functions.products: [matmul as __matmul__]
  reflected_operators:
    specnn_runtime._tensor.functions.products: [matmul as __rmatmul__]
exports:
  specnn:
    specnn_runtime._tensor.tensor: [Tensor]
    specnn_runtime._tensor.typed:
      [FloatTensor, DoubleTensor, HalfTensor, LongTensor, IntTensor, ShortTensor, CharTensor, ByteTensor,
       BoolTensor, BFloat16Tensor]
    specnn_runtime._tensor.dtypes:
      [dtype, bool, uint8, uint16, uint32, uint64, int8, int16, short, int32, int, int64, long, bfloat16,
       float16, half, float32, float, float64, double, finfo, iinfo, get_default_dtype, set_default_dtype,
       promote_types, complex64, cfloat, complex128, cdouble, float8_e4m3fn, float8_e5m2]
    specnn_runtime._tensor.placement:
      [Size, device, memory_format, contiguous_format, preserve_format, channels_last, channels_last_3d,
       get_default_device, set_default_device, layout, strided, sparse_coo, sparse_csr, sparse_csc, sparse_bsr,
       sparse_bsc, jagged]
    specnn_runtime._tensor.modes:
      [no_grad, enable_grad, set_grad_enabled, inference_mode, is_grad_enabled, is_inference_mode_enabled]
    specnn_runtime._tensor.generator:
      [Generator, default_generator, manual_seed, seed, initial_seed, get_rng_state, set_rng_state]
    specnn_runtime._tensor.printing: [set_printoptions]
    specnn_runtime._tensor.constants: [e, inf, nan, pi, newaxis]
  specnn.return_types:
    specnn_runtime._tensor.functions.sorting: [ValuesAndIndices]
    specnn_runtime._tensor.functions.statistics: [Extremes]
  specnn.random:
    specnn_runtime._tensor.generator: [manual_seed, seed, initial_seed, get_rng_state, set_rng_state]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.complex_numbers:
      [real, imag, complex, polar, view_as_real, view_as_complex]
    specnn_runtime._tensor.functions.reductions: [var_mean, std_mean, cdist]
    specnn_runtime._tensor.functions.sorting: [searchsorted, bucketize, isin]
    specnn_runtime._tensor.functions.shapes:
      [split, broadcast_shapes, broadcast_tensors, atleast_1d, atleast_2d]
    specnn_runtime._tensor.functions.joining:
      [cat, stack, hstack, vstack, column_stack, meshgrid, cat as concat, cat as concatenate]
    specnn_runtime._tensor.functions.products: [einsum, tensordot]
    specnn_runtime._tensor.functions.creation:
      [tensor, as_tensor, from_numpy, from_dlpack, empty, full, zeros, ones, empty_like, full_like,
       zeros_like, ones_like, arange, linspace, logspace, eye, tril_indices, triu_indices]
    specnn_runtime._tensor.functions.sampling:
      [rand, randn, rand_like, randn_like, randint, randint_like, randperm, normal]
    specnn_runtime._tensor.functions.inspection: [is_tensor]
