"""Which function is which method of Tensor."""

from specnn_runtime._tensor import autograd, dtypes
from specnn_runtime._tensor.base import TensorBase
from specnn_runtime._tensor.functions import (
    arithmetic,
    binary,
    conversion,
    creation,
    indexing,
    inspection,
    joining,
    products,
    reductions,
    sampling,
    shapes,
    sorting,
    statistics,
    unary,
)
from specnn_runtime._tensor.functions import softmax as normalising


class Methods(TensorBase):
    """Plain assignments, so that editors and type checkers see each method's signature."""

    backward = autograd.tensor_backward
    register_hook = autograd.register_hook
    register_post_accumulate_grad_hook = autograd.register_post_accumulate_grad_hook
    retain_grad = autograd.retain_grad

    add, add_ = arithmetic.add, arithmetic.add_
    sub, sub_ = arithmetic.sub, arithmetic.sub_
    mul, mul_ = arithmetic.mul, arithmetic.mul_
    div, div_ = arithmetic.div, arithmetic.div_
    pow, pow_ = arithmetic.pow, arithmetic.pow_
    addcmul, addcmul_ = arithmetic.addcmul, arithmetic.addcmul_
    addcdiv, addcdiv_ = arithmetic.addcdiv, arithmetic.addcdiv_
    lerp, lerp_ = arithmetic.lerp, arithmetic.lerp_
    clamp, clamp_ = arithmetic.clamp, arithmetic.clamp_
    clamp_min, clamp_min_ = arithmetic.clamp_min, arithmetic.clamp_min_
    clamp_max, clamp_max_ = arithmetic.clamp_max, arithmetic.clamp_max_
    subtract = arithmetic.sub
    multiply = arithmetic.mul
    divide = arithmetic.div
    true_divide = arithmetic.div
    clip = arithmetic.clamp
    clip_ = arithmetic.clamp_

    neg, neg_ = unary.neg, unary.neg_
    abs, abs_ = unary.abs, unary.abs_
    sign, sign_ = unary.sign, unary.sign_
    floor, floor_ = unary.floor, unary.floor_
    ceil, ceil_ = unary.ceil, unary.ceil_
    trunc, trunc_ = unary.trunc, unary.trunc_
    frac, frac_ = unary.frac, unary.frac_
    round, round_ = unary.round, unary.round_
    relu, relu_ = unary.relu, unary.relu_
    square, square_ = unary.square, unary.square_
    sqrt, sqrt_ = unary.sqrt, unary.sqrt_
    rsqrt, rsqrt_ = unary.rsqrt, unary.rsqrt_
    reciprocal, reciprocal_ = unary.reciprocal, unary.reciprocal_
    exp, exp_ = unary.exp, unary.exp_
    exp2, exp2_ = unary.exp2, unary.exp2_
    expm1, expm1_ = unary.expm1, unary.expm1_
    log, log_ = unary.log, unary.log_
    log2, log2_ = unary.log2, unary.log2_
    log10, log10_ = unary.log10, unary.log10_
    log1p, log1p_ = unary.log1p, unary.log1p_
    sin, sin_ = unary.sin, unary.sin_
    cos, cos_ = unary.cos, unary.cos_
    tan, tan_ = unary.tan, unary.tan_
    asin, asin_ = unary.asin, unary.asin_
    acos, acos_ = unary.acos, unary.acos_
    atan, atan_ = unary.atan, unary.atan_
    sinh, sinh_ = unary.sinh, unary.sinh_
    cosh, cosh_ = unary.cosh, unary.cosh_
    tanh, tanh_ = unary.tanh, unary.tanh_
    asinh, asinh_ = unary.asinh, unary.asinh_
    acosh, acosh_ = unary.acosh, unary.acosh_
    atanh, atanh_ = unary.atanh, unary.atanh_
    sigmoid, sigmoid_ = unary.sigmoid, unary.sigmoid_
    erf, erf_ = unary.erf, unary.erf_
    erfc, erfc_ = unary.erfc, unary.erfc_
    erfinv, erfinv_ = unary.erfinv, unary.erfinv_
    logical_not, logical_not_ = unary.logical_not, unary.logical_not_
    bitwise_not, bitwise_not_ = unary.bitwise_not, unary.bitwise_not_
    nan_to_num, nan_to_num_ = unary.nan_to_num, unary.nan_to_num_
    isnan = unary.isnan
    isinf = unary.isinf
    isfinite = unary.isfinite
    isposinf = unary.isposinf
    isneginf = unary.isneginf
    sinc = unary.sinc
    sgn = unary.sign
    logit = unary.logit
    deg2rad = unary.deg2rad
    rad2deg = unary.rad2deg
    negative = unary.neg
    absolute = unary.abs
    arcsin = unary.asin
    arccos = unary.acos
    arctan = unary.atan

    eq, eq_ = binary.eq, binary.eq_
    ne, ne_ = binary.ne, binary.ne_
    lt, lt_ = binary.lt, binary.lt_
    le, le_ = binary.le, binary.le_
    gt, gt_ = binary.gt, binary.gt_
    ge, ge_ = binary.ge, binary.ge_
    logical_and, logical_and_ = binary.logical_and, binary.logical_and_
    logical_or, logical_or_ = binary.logical_or, binary.logical_or_
    logical_xor, logical_xor_ = binary.logical_xor, binary.logical_xor_
    bitwise_and, bitwise_and_ = binary.bitwise_and, binary.bitwise_and_
    bitwise_or, bitwise_or_ = binary.bitwise_or, binary.bitwise_or_
    bitwise_xor, bitwise_xor_ = binary.bitwise_xor, binary.bitwise_xor_
    bitwise_left_shift, bitwise_left_shift_ = binary.bitwise_left_shift, binary.bitwise_left_shift_
    bitwise_right_shift, bitwise_right_shift_ = binary.bitwise_right_shift, binary.bitwise_right_shift_
    floor_divide, floor_divide_ = binary.floor_divide, binary.floor_divide_
    remainder, remainder_ = binary.remainder, binary.remainder_
    fmod, fmod_ = binary.fmod, binary.fmod_
    atan2, atan2_ = binary.atan2, binary.atan2_
    hypot, hypot_ = binary.hypot, binary.hypot_
    xlogy, xlogy_ = binary.xlogy, binary.xlogy_
    masked_fill, masked_fill_ = binary.masked_fill, binary.masked_fill_
    logaddexp = binary.logaddexp
    maximum = binary.maximum
    minimum = binary.minimum
    isclose = binary.isclose
    allclose = binary.allclose
    equal = binary.equal
    not_equal = binary.ne
    less = binary.lt
    less_equal = binary.le
    greater = binary.gt
    greater_equal = binary.ge
    arctan2 = binary.atan2
    where = binary.tensor_where

    softmax, log_softmax = normalising.softmax, normalising.log_softmax
    sum = reductions.sum
    nansum = reductions.nansum
    mean = reductions.mean
    nanmean = reductions.nanmean
    prod = reductions.prod
    amax = reductions.amax
    amin = reductions.amin
    any = reductions.any
    all = reductions.all
    count_nonzero = reductions.count_nonzero
    var = reductions.var
    std = reductions.std
    logsumexp = reductions.logsumexp
    norm = reductions.norm
    renorm, renorm_ = reductions.renorm, reductions.renorm_
    dist = reductions.dist
    cumsum, cumsum_ = reductions.cumsum, reductions.cumsum_
    cumprod = reductions.cumprod
    trace = reductions.trace

    argmax = sorting.argmax
    argmin = sorting.argmin
    max = sorting.max
    min = sorting.min
    argsort = sorting.argsort
    sort = sorting.sort
    topk = sorting.topk
    kthvalue = sorting.kthvalue
    median = sorting.median
    cummax = sorting.cummax
    cummin = sorting.cummin
    unique = sorting.unique
    bincount = sorting.bincount
    aminmax = statistics.aminmax
    quantile = statistics.quantile
    mode = statistics.mode
    unique_consecutive = statistics.unique_consecutive

    view = shapes.view
    view_as = shapes.view_as
    reshape = shapes.reshape
    reshape_as = shapes.reshape_as
    flatten = shapes.flatten
    ravel = shapes.ravel
    unflatten = shapes.unflatten
    squeeze, squeeze_ = shapes.squeeze, shapes.squeeze_
    unsqueeze, unsqueeze_ = shapes.unsqueeze, shapes.unsqueeze_
    permute = shapes.permute
    transpose, transpose_ = shapes.transpose, shapes.transpose_
    t, t_ = shapes.t, shapes.t_
    movedim = shapes.movedim
    expand = shapes.expand
    expand_as = shapes.expand_as
    select = shapes.select
    narrow = shapes.narrow
    unbind = shapes.unbind
    chunk = shapes.chunk
    tensor_split = shapes.tensor_split
    diagonal = shapes.diagonal
    unfold = shapes.unfold
    swapaxes = shapes.transpose
    swapdims = shapes.transpose
    moveaxis = shapes.movedim
    broadcast_to = shapes.expand
    split = shapes.tensor_split_by_size

    flip = joining.flip
    fliplr, flipud = joining.fliplr, joining.flipud
    roll = joining.roll
    rot90 = joining.rot90
    repeat = joining.repeat
    tile = joining.tile
    repeat_interleave = joining.repeat_interleave
    tril, tril_ = joining.tril, joining.tril_
    triu, triu_ = joining.triu, joining.triu_
    diag = joining.diag
    diag_embed = joining.diag_embed
    diff = joining.diff

    index_select = indexing.index_select
    index_put, index_put_ = indexing.index_put, indexing.index_put_
    index_add, index_add_ = indexing.index_add, indexing.index_add_
    index_copy, index_copy_ = indexing.index_copy, indexing.index_copy_
    index_fill, index_fill_ = indexing.index_fill, indexing.index_fill_
    gather = indexing.gather
    take = indexing.take
    take_along_dim = indexing.take_along_dim
    scatter, scatter_ = indexing.scatter, indexing.scatter_
    scatter_add, scatter_add_ = indexing.scatter_add, indexing.scatter_add_
    scatter_reduce, scatter_reduce_ = indexing.scatter_reduce, indexing.scatter_reduce_
    masked_select = indexing.masked_select
    masked_scatter, masked_scatter_ = indexing.masked_scatter, indexing.masked_scatter_
    nonzero = indexing.nonzero
    argwhere = indexing.nonzero

    matmul = products.matmul
    mm = products.mm
    bmm = products.bmm
    mv = products.mv
    dot = products.dot
    outer = products.outer
    cross = products.cross
    addmv = products.addmv
    addmm, addmm_ = products.addmm, products.addmm_
    baddbmm = products.baddbmm

    new = creation.new
    new_tensor = creation.new_tensor
    new_empty = creation.new_empty
    new_full = creation.new_full
    new_zeros = creation.new_zeros
    new_ones = creation.new_ones

    bernoulli, bernoulli_ = sampling.bernoulli, sampling.bernoulli_
    multinomial = sampling.multinomial
    uniform_ = sampling.uniform_
    normal_ = sampling.normal_
    exponential_ = sampling.exponential_
    random_ = sampling.random_

    clone = conversion.clone
    detach, detach_ = conversion.detach, conversion.detach_
    contiguous = conversion.contiguous
    is_contiguous = conversion.is_contiguous
    to = conversion.to
    type_as = conversion.type_as
    cpu = conversion.cpu
    cuda = conversion.cuda
    copy_ = conversion.copy_
    fill_ = conversion.fill_
    zero_ = conversion.zero_
    fill_diagonal_ = conversion.fill_diagonal_

    get_device = inspection.get_device
    numel = inspection.numel
    is_floating_point = inspection.is_floating_point
    is_complex = inspection.is_complex
    dim = inspection.dim
    size = inspection.size
    stride = inspection.stride
    element_size = inspection.element_size
    item = inspection.item
    tolist = inspection.tolist
    numpy = inspection.numpy
    data_ptr = inspection.data_ptr
    nelement = inspection.numel
    ndimension = inspection.dim

    bool = conversion.converter("bool", dtypes.bool)
    byte = conversion.converter("byte", dtypes.uint8)
    char = conversion.converter("char", dtypes.int8)
    short = conversion.converter("short", dtypes.int16)
    int = conversion.converter("int", dtypes.int32)
    long = conversion.converter("long", dtypes.int64)
    half = conversion.converter("half", dtypes.float16)
    float = conversion.converter("float", dtypes.float32)
    double = conversion.converter("double", dtypes.float64)
