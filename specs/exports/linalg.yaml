format: 1
tensor:
  functions:
    specnn_runtime._tensor.functions.contractions: [vdot, inner, kron, addr, addbmm]
    specnn_runtime._tensor.functions.products: [outer as ger]
    specnn_runtime._tensor.functions.linalg.solving: [inv as inverse, det, slogdet, logdet, matrix_power]
    specnn_runtime._tensor.functions.linalg.triangular: [cholesky, cholesky_solve, cholesky_inverse, triangular_solve]
    specnn_runtime._tensor.functions.linalg.elimination: [packed_lu as lu, packed_lu_solve as lu_solve]
    specnn_runtime._tensor.functions.linalg.orthogonal: [qr_some as qr, geqrf, householder_product as orgqr, ormqr]
    specnn_runtime._tensor.functions.linalg.singular: [svd_some as svd]
    specnn_runtime._tensor.functions.linalg.least_squares: [pinverse]
    specnn_runtime._tensor.functions.linalg.norms: [norm]
    specnn_runtime._tensor.functions.linalg.polynomials: [matrix_exp]
  methods:
    specnn_runtime._tensor.functions.contractions: [addr_, addbmm_]
lazy_exports:
  specnn:
    specnn_runtime._tensor.functions.contractions: [chain_matmul]
    specnn_runtime._tensor.functions.linalg.elimination: [lu_unpack]
    specnn_runtime._tensor.functions.linalg.singular: [svd_lowrank, pca_lowrank]
    specnn_runtime._tensor.functions.linalg.polynomials: [vander]
  specnn.linalg:
    specnn_runtime._operators.blas: [LinAlgError]
    specnn_runtime._tensor.functions.reductions: [vector_norm]
    specnn_runtime._tensor.functions.products: [linalg_cross as cross, matmul]
    specnn_runtime._tensor.functions.contractions: [vecdot, multi_dot]
    specnn_runtime._tensor.functions.linalg.matrices: [diagonal]
    specnn_runtime._tensor.functions.linalg.solving:
      [inv, inv_ex, solve, solve_ex, det, slogdet, matrix_power, tensorinv, tensorsolve]
    specnn_runtime._tensor.functions.linalg.triangular: [solve_triangular, cholesky, cholesky_ex]
    specnn_runtime._tensor.functions.linalg.elimination:
      [lu, lu_factor, lu_factor_ex, lu_solve, ldl_factor, ldl_factor_ex, ldl_solve]
    specnn_runtime._tensor.functions.linalg.orthogonal: [qr, householder_product]
    specnn_runtime._tensor.functions.linalg.eigen: [eig, eigvals, eigh, eigvalsh]
    specnn_runtime._tensor.functions.linalg.singular: [svd, svdvals]
    specnn_runtime._tensor.functions.linalg.least_squares: [pinv, matrix_rank, lstsq]
    specnn_runtime._tensor.functions.linalg.norms: [linalg_norm as norm, matrix_norm, cond]
    specnn_runtime._tensor.functions.linalg.polynomials: [matrix_exp, linalg_vander as vander]
