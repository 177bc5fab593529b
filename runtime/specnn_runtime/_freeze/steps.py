"""The kernel launches of each kind of call, once it is known where its values lie."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.rules import attention as attending
from specnn_runtime._freeze.rules import formulas
from specnn_runtime._freeze.rules.layout import CHANNELS_LAST
from specnn_runtime._freeze.values import Value
from specnn_runtime._kernels import softmax as softmaxes
from specnn_runtime._kernels.attention.passes import Weighting, prepare_attention
from specnn_runtime._kernels.convolution.channels_last.pooling import pooling_launch
from specnn_runtime._kernels.formula.epilogue import epilogue_routine, epilogue_table
from specnn_runtime._kernels.indexed import MOST_INDICES, copy_indexed, doubt_negatives
from specnn_runtime._kernels.layer_norm import normalize_rows
from specnn_runtime._kernels.layouts import memory_of, merged_axes
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.multiply import product_launch
from specnn_runtime._kernels.residual_norm import normalize_sums
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native import Array
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.attention import attention
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.large.copying import copy_launch
from specnn_runtime._operators.matmul import matmul
from specnn_runtime._operators.softmax import softmax
from specnn_runtime._operators.tensor.joining import cat


class Memory(NamedTuple):
    """Where a plan's values lie."""

    locate: Callable[[Value | None], Any]
    # A kernel sets `doubt[0]` when only the model itself can give the call's true result, or its error.
    doubt: Array

    def flat(self, value: Value | None) -> Any:
        """Return all that a value with forward strides spans, as a kernel takes it."""
        if value is None:
            return None
        last = sum((size - 1) * step for size, step in zip(value.shape, value.steps, strict=True))
        itemsize = value.dtype.itemsize
        return memory_of(self.locate(value._replace(shape=(last // itemsize + 1,), strides=(itemsize,))), 0)


Launches: TypeAlias = Sequence[Launch] | None


def _copies(pairs: Sequence[tuple[Value, Value]], memory: Memory) -> Launches:
    arrays = [(memory.locate(source), memory.locate(target)) for source, target in pairs if target.size]
    moving = [(one, other) for one, other in arrays if one.__array_interface__ != other.__array_interface__]
    launches = [copy_launch(target, source) for source, target in moving]
    return None if None in launches else [*filter(None, launches)]


def _copy(call: Call, memory: Memory) -> Launches:
    return _copies([(call.inputs[0], call.outputs[0])], memory)


def parts_of(call: Call) -> list[tuple[Value, Value]]:
    """Return each input of a `cat` with its place in the result."""
    axis, start, parts = call.settings["axis"], 0, []
    for part in call.inputs:
        parts.append((part, call.outputs[0].sliced(axis, start, part.shape[axis])))
        start += part.shape[axis]
    return parts


def _cat(call: Call, memory: Memory) -> Launches:
    [target] = call.outputs
    is_plain = all(part.dtype == target.dtype and part.buffer is not target.buffer for part in call.inputs)
    return _copies(parts_of(call), memory) if is_plain else None


def _formula(call: Call, memory: Memory) -> Launches:
    arrays = [*map(memory.locate, (*call.inputs, *call.outputs))]
    return formulas.plan_of(call).launches([array.ctypes.data for array in arrays])


def _product(call: Call, memory: Memory) -> Launches:
    (source, addend, *operands), [output] = call.inputs, call.outputs
    product, packed = call.settings["product"], call.settings["packed"]
    table = epilogue_table(call.settings["filters"], [*map(memory.flat, operands)])
    routine = epilogue_routine(product.epilogue, product.varies, output.dtype) if operands else 0
    epilogue = Epilogue(int(addend is not None), routine, table.view(output.dtype), packed.scales)
    arrays = memory.flat(source), packed.weights, packed.bias, memory.flat(output)
    launches = packed.method.launches(*arrays, epilogue, memory.doubt)
    for launch in launches:
        launch.addresses = table
    return [*((addend and _copies([(addend, output)], memory)) or ()), *launches]


def _layer_norm(call: Call, memory: Memory) -> Launches:
    weight, bias, eps = (call.settings[name] for name in ("weight", "bias", "eps"))
    x, *other, out = map(memory.flat, (*call.inputs, *call.outputs))
    x = x.reshape(-1, len(weight))
    if other:
        return [Launch(normalize_sums, len(x), x, other[0], weight, bias, out, eps, work=2 * out.size)]
    return [Launch(normalize_rows, len(x), x, weight, bias, out, np.empty((0, 2)), eps, True, work=out.size)]


def _attention(call: Call, memory: Memory) -> Launches:
    if not attending.is_native(call):
        return None
    settings, (query, key, value, mask, _) = call.settings, map(memory.locate, call.inputs)
    scale = 1 / math.sqrt(query.shape[-1]) if settings["scale"] is None else settings["scale"]
    out = memory.locate(call.outputs[0])
    out = out.swapaxes(-2, -3) if settings["heads_last"] else out
    return [prepare_attention(query, key, value, mask, out, Weighting(scale, bool(settings["is_causal"])))]


def _matmul(call: Call, memory: Memory) -> Launches:
    left, right, out = map(memory.locate, (*call.inputs, *call.outputs))
    if min(left.ndim, right.ndim) < 2 or out.dtype.char not in "fd" or not (out.size and left.size):
        return None
    left, right = (np.broadcast_to(side, out.shape[:-2] + side.shape[-2:]) for side in (left, right))
    launch = product_launch(left, right, out)
    return None if launch is None else [launch]


def _softmax(call: Call, memory: Memory) -> Launches:
    shape, axis = call.inputs[0].shape, call.settings["axis"]
    if not call.inputs[0].size or not call.outputs[0].is_dense():
        return None
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    kernel, items, folded = (
        (softmaxes.softmax_rows, outer, [outer, -1])
        if inner == 1
        else (softmaxes.softmax_columns, outer * -(-inner // softmaxes.STRIP), [outer, -1, inner])
    )
    x, out = (memory.flat(value).reshape(folded) for value in (*call.inputs, *call.outputs))
    return [Launch(kernel, items, x, out, call.settings.get("logarithm", False), work=3 * out.size)]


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


_BINDERS: dict[Operator | Op, Callable[[Call, Memory], Launches]] = {
    Op.COPY: _copy,
    Op.FORMULA: _formula,
    Op.PRODUCT: _product,
    Op.LAYER_NORM: _layer_norm,
    Op.POOLING: _pooling,
    Op.TAKE: _indexed,
    Op.PUT: _indexed,
    Op.CHECK_SIGNS: _check_signs,
    attention: _attention,
    cat: _cat,
    matmul: _matmul,
    softmax: _softmax,
}


def launches_of(call: Call, memory: Memory) -> Launches:
    """Return None for a call that no launch can do."""
    return _BINDERS[call.op](call, memory) if call.op in _BINDERS else None
