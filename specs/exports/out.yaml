# The hand-written functions that take `out=`, as they do in torch. Pointwise specs need no entry.
format: 1
takes_out:
  specnn:
    [addbmm, addmm, addmv, addr, alias_copy, all, amax, amin, aminmax, angle, any, arange, argmax, argmin,
     argsort, as_strided_copy, baddbmm, bernoulli, bmm, bucketize, cat, chain_matmul, cholesky,
     cholesky_inverse, cholesky_solve, column_stack, complex, concat, concatenate, conj_physical, cross,
     cummax, cummin, cumprod, cumsum, det, diag, diagonal_copy, diff, dot, dstack, empty, expand_copy,
     eye, full, gather, geqrf, ger, hardshrink, hash_tensor, histc, histogram, histogramdd, hstack, index_add,
     index_copy, index_reduce, index_select, inner, inverse, isin, kron, kthvalue, linspace, log_softmax,
     logcumsumexp, logspace, logsumexp, lu, lu_solve, lu_unpack, masked_select, matmul, matrix_power, max,
     mean, median, min, mm, mode, msort, multinomial, mv, nanmean, nanmedian, nanquantile, nansum,
     narrow_copy, native_batch_norm, nonzero, nonzero_static, norm, normal, ones, orgqr, ormqr, outer,
     permute_copy, polar, prod, qr, quantile, rand, randint, randn, randperm, renorm, row_stack, scatter,
     scatter_add, scatter_reduce, searchsorted, sgn, slice_scatter, slogdet, softmax, sort, split_copy,
     split_with_sizes_copy, squeeze_copy, stack, std, sum, svd, t_copy, take, take_along_dim, tensordot,
     threshold, topk, transpose_copy, triangular_solve, tril, triu, unbind_copy, unfold_copy, unsqueeze_copy,
     var, vdot, view_copy, vstack, zeros]
  specnn.fft:
    [fft, fft2, fftfreq, fftn, hfft, hfft2, hfftn, ifft, ifft2, ifftn, ihfft, ihfft2, ihfftn, irfft, irfft2,
     irfftn, rfft, rfft2, rfftfreq, rfftn]
  specnn.linalg:
    [cholesky, cholesky_ex, cond, cross, det, eig, eigh, eigvals, eigvalsh, householder_product, inv, inv_ex,
     ldl_factor, ldl_factor_ex, ldl_solve, lstsq, lu, lu_factor, lu_factor_ex, lu_solve, matmul, matrix_norm,
     matrix_power, matrix_rank, multi_dot, norm, pinv, qr, slogdet, solve, solve_ex, solve_triangular, svd,
     svdvals, tensorinv, tensorsolve, vecdot, vector_norm]
  specnn.nn.functional:
    [avg_pool2d, avg_pool3d, gelu, hardshrink, linear, logsigmoid, softplus, softshrink]
  specnn.special:
    [log_softmax, logsumexp, softmax]
