"""The launches of each kind of call."""

import math
from collections.abc import Callable

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.rules import formulas
from specnn_runtime._freeze.rules.layout import CHANNELS_LAST
from specnn_runtime._freeze.steps import attention as attending
from specnn_runtime._freeze.steps import copies, products
from specnn_runtime._freeze.steps.memory import Launches, Memory
from specnn_runtime._freeze.steps.recorded import recorded
from specnn_runtime._kernels.convolution.channels_last.pooling import pooling_launch
from specnn_runtime._kernels.indexed import MOST_INDICES, copy_indexed, doubt_negatives
from specnn_runtime._kernels.layer_norm import normalize_rows
from specnn_runtime._kernels.layouts import merged_axes
from specnn_runtime._kernels.matrix.multiply import product_launch
from specnn_runtime._kernels.residual_norm import normalize_sums
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators import adaptive_pool, compact, fold, group_norm, max_pool, shuffling
from specnn_runtime._operators.attention import attention
from specnn_runtime._operators.avg_pool import avg_pool
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.gating import glu
from specnn_runtime._operators.interpolation import interpolate
from specnn_runtime._operators.layer_norm import layer_norm
from specnn_runtime._operators.local_response_norm import local_response_norm
from specnn_runtime._operators.matmul import linear, matmul
from specnn_runtime._operators.padding import pad
from specnn_runtime._operators.recurrence import recurrence
from specnn_runtime._operators.softmax import softmax
from specnn_runtime._operators.tensor.joining import cat, roll


def _formula(call: Call, memory: Memory) -> Launches:
    arrays = [*map(memory.locate, (*call.inputs, *call.outputs))]
    return formulas.plan_of(call).launches([array.ctypes.data for array in arrays])


def _layer_norm(call: Call, memory: Memory) -> Launches:
    weight, bias, eps = (call.settings[name] for name in ("weight", "bias", "eps"))
    x, *other, out = map(memory.flat, (*call.inputs, *call.outputs))
    x = x.reshape(-1, len(weight))
    if other:
        return [Launch(normalize_sums, len(x), x, other[0], weight, bias, out, eps, work=2 * out.size)]
    return [Launch(normalize_rows, len(x), x, weight, bias, out, np.empty((0, 2)), eps, True, work=out.size)]


def _matmul(call: Call, memory: Memory) -> Launches:
    left, right, out = map(memory.locate, (*call.inputs, *call.outputs))
    if min(left.ndim, right.ndim) < 2 or out.dtype.char not in "fd" or not (out.size and left.size):
        return recorded(call, memory)
    left, right = (np.broadcast_to(side, out.shape[:-2] + side.shape[-2:]) for side in (left, right))
    launch = product_launch(left, right, out)
    return recorded(call, memory) if launch is None else [launch]


def _lines(call: Call, memory: Memory) -> Launches:
    shape, (first, stop) = call.inputs[0].shape, call.settings["axes"]
    outer, inner = math.prod(shape[:first]), math.prod(shape[stop:])
    x, out = (memory.flat(value).reshape(outer, -1, inner) for value in (*call.inputs, *call.outputs))
    return [Launch(call.settings["kernel"], outer * inner, x, out, call.settings["argument"], work=x.size)]


def _pooling(call: Call, memory: Memory) -> Launches:
    arrays = [memory.locate(value.permuted(CHANNELS_LAST)) for value in (*call.inputs, *call.outputs)]
    return [pooling_launch(*arrays, **call.settings)]


def _indexed(call: Call, memory: Memory) -> Launches:
    writes = call.op is Op.PUT
    table, *indices, plain = call.inputs if writes else (*call.inputs, *call.outputs)
    steps = [[step // value.dtype.itemsize for step in value.steps] for value in (plain, table, *indices)]
    axes = merged_axes(zip(plain.shape, *steps, strict=True)) or [(1,) + (0,) * len(steps)]
    bounds = [
        (least, size, stride // table.dtype.itemsize) for least, size, stride in call.settings["bounds"]
    ]
    reach = table._replace(
        shape=(*table.shape, *(size for _, size, _ in bounds)),
        strides=(*table.steps, *(stride for *_, stride in call.settings["bounds"])),
    )
    # Always as many, so that one kernel serves.
    flat = tuple(map(memory.flat, (indices * MOST_INDICES)[:MOST_INDICES]))
    arrays = as_bits(memory.flat(plain)), as_bits(memory.flat(reach))
    args = np.array(axes, np.int64), np.array(bounds, np.int64), flat, *arrays, writes, memory.doubt
    # One thread writes, so that the last of several values for one place wins.
    return [Launch(copy_indexed, plain.size // axes[-1][0], *args, work=0 if writes else plain.size)]


def _check_signs(call: Call, memory: Memory) -> Launches:
    indices = memory.flat(call.inputs[0])
    return [Launch(doubt_negatives, indices.size, indices, memory.doubt, work=0)]


# Operators whose own forward function launches kernels and is done.
_RECORDED = (
    *(adaptive_pool.adaptive_avg_pool, adaptive_pool.adaptive_max_pool, avg_pool),
    *(max_pool.max_pool, max_pool.max_pool_with_indices),
    *(group_norm.group_norm, group_norm.instance_norm, layer_norm, local_response_norm),
    *(shuffling.channel_shuffle, shuffling.pixel_shuffle, shuffling.pixel_unshuffle),
    *(fold.fold, fold.unfold, glu, interpolate, linear, pad, recurrence, softmax),
)
_BINDERS: dict[Operator | Op, Callable[[Call, Memory], Launches]] = {
    Op.COPY: copies.copy,
    Op.FORMULA: _formula,
    Op.PRODUCT: products.product,
    Op.ROUND: products.rounding,
    compact.embedding: products.embedding,
    Op.LAYER_NORM: _layer_norm,
    Op.POOLING: _pooling,
    Op.LINES: _lines,
    Op.TAKE: _indexed,
    Op.PUT: _indexed,
    Op.CHECK_SIGNS: _check_signs,
    attention: attending.attention,
    cat: copies.cat,
    matmul: _matmul,
    roll: copies.roll,
    **dict.fromkeys(_RECORDED, recorded),
}


def launches_of(call: Call, memory: Memory) -> Launches:
    """Return None for a call that no launch can do."""
    return _BINDERS[call.op](call, memory) if call.op in _BINDERS else None
