format: 1
exports:
  specnn:
    specnn_runtime._tensor.tensor: [Tensor]
    specnn_runtime._tensor.typed:
      [FloatTensor, DoubleTensor, HalfTensor, LongTensor, IntTensor, ShortTensor, CharTensor, ByteTensor,
       BoolTensor]
    specnn_runtime._tensor.dtypes:
      [dtype, bool, uint8, uint16, uint32, uint64, int8, int16, short, int32, int, int64, long, bfloat16,
       float16, half, float32, float, float64, double, finfo, iinfo, get_default_dtype, set_default_dtype,
       promote_types]
    specnn_runtime._tensor.placement:
      [Size, device, memory_format, contiguous_format, preserve_format, channels_last, channels_last_3d]
    specnn_runtime._tensor.modes:
      [no_grad, enable_grad, set_grad_enabled, inference_mode, is_grad_enabled, is_inference_mode_enabled]
    specnn_runtime._tensor.generator:
      [Generator, default_generator, manual_seed, seed, initial_seed, get_rng_state, set_rng_state]
    specnn_runtime._tensor.printing: [set_printoptions]
    specnn_runtime._tensor.constants: [e, inf, nan, pi, newaxis]
    specnn_runtime._tensor.functions.arithmetic:
      [add, sub, mul, div, pow, addcmul, addcdiv, lerp, clamp, clamp_min, clamp_max, sub as subtract,
       mul as multiply, div as divide, div as true_divide, clamp as clip]
    specnn_runtime._tensor.functions.unary:
      [neg, abs, sign, floor, ceil, trunc, frac, round, relu, square, sqrt, rsqrt, reciprocal, exp, exp2,
       expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh,
       atanh, sigmoid, erf, erfc, erfinv, logical_not, bitwise_not, nan_to_num, isnan, isinf, isfinite,
       isposinf, isneginf, logit, deg2rad, rad2deg, neg as negative, abs as absolute, asin as arcsin,
       acos as arccos, atan as arctan, relu_, sinc, sign as sgn]
    specnn_runtime._tensor.functions.binary:
      [eq, ne, lt, le, gt, ge, logical_and, logical_or, logical_xor, bitwise_and, bitwise_or, bitwise_xor,
       bitwise_left_shift, bitwise_right_shift, floor_divide, remainder, fmod, atan2, hypot, xlogy,
       masked_fill, logaddexp, maximum, minimum, isclose, allclose, equal, where, result_type,
       ne as not_equal, lt as less, le as less_equal, gt as greater, ge as greater_equal, atan2 as arctan2]
    specnn_runtime._tensor.functions.reductions:
      [sum, nansum, mean, nanmean, prod, amax, amin, any, all, count_nonzero, var, std, logsumexp, norm,
       dist, cumsum, cumprod, trace, var_mean, std_mean, cdist, renorm]
    specnn_runtime._tensor.functions.statistics: [aminmax, quantile, mode, unique_consecutive]
    specnn_runtime._tensor.functions.sorting:
      [argmax, argmin, max, min, argsort, sort, topk, kthvalue, median, cummax, cummin, unique, bincount,
       searchsorted, bucketize, isin]
    specnn_runtime._tensor.functions.shapes:
      [reshape, flatten, ravel, unflatten, squeeze, unsqueeze, permute, transpose, t, movedim, select,
       narrow, unbind, chunk, tensor_split, diagonal, split, broadcast_shapes, broadcast_tensors,
       atleast_1d, atleast_2d, transpose as swapaxes, transpose as swapdims, movedim as moveaxis,
       expand as broadcast_to]
    specnn_runtime._tensor.functions.joining:
      [flip, roll, rot90, tile, repeat_interleave, tril, triu, diag, diag_embed, diff, cat, stack, hstack,
       vstack, column_stack, meshgrid, cat as concat, cat as concatenate, fliplr, flipud]
    specnn_runtime._tensor.functions.indexing:
      [index_select, index_put, index_add, index_copy, index_fill, gather, take, take_along_dim, scatter,
       scatter_add, scatter_reduce, masked_select, masked_scatter, nonzero, nonzero as argwhere]
    specnn_runtime._tensor.functions.products:
      [matmul, mm, bmm, mv, dot, outer, cross, addmm, addmv, baddbmm, einsum, tensordot]
    specnn_runtime._tensor.functions.creation:
      [tensor, as_tensor, from_numpy, from_dlpack, empty, full, zeros, ones, empty_like, full_like,
       zeros_like, ones_like, arange, linspace, logspace, eye, tril_indices, triu_indices]
    specnn_runtime._tensor.functions.sampling:
      [bernoulli, multinomial, rand, randn, rand_like, randn_like, randint, randint_like, randperm, normal]
    specnn_runtime._tensor.functions.conversion: [clone, detach]
    specnn_runtime._tensor.functions.inspection: [numel, is_floating_point, is_complex, is_tensor]
  specnn.autograd:
    specnn_runtime._tensor.autograd: [backward, grad]
    specnn_runtime._tensor.custom: [Function, FunctionCtx]
  specnn.cuda:
    specnn_runtime._tensor.cuda:
      [is_available, device_count, empty_cache, manual_seed_all, manual_seed_all as manual_seed]
  specnn.backends.mps:
    specnn_runtime._tensor.cuda: [is_available]
  specnn.backends.cudnn:
    specnn_runtime._tensor.cuda: [is_available]
  specnn.return_types:
    specnn_runtime._tensor.functions.sorting: [ValuesAndIndices]
    specnn_runtime._tensor.functions.statistics: [Extremes]
  specnn.linalg:
    specnn_runtime._tensor.functions.reductions: [vector_norm, linalg_norm as norm]
    specnn_runtime._tensor.functions.products: [linalg_cross as cross]
  specnn.random:
    specnn_runtime._tensor.generator: [manual_seed, seed, initial_seed, get_rng_state, set_rng_state]
