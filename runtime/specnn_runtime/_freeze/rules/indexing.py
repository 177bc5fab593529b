"""Rules that say the ways of indexing by arrays as one kind of call.

Its inputs are the indexed array and the indices, and for a write the values last. All are given in the shape
of what is taken or put, the indexed array as if every index were 0. `settings["bounds"]` has for each index
the least value allowed, and the size and the stride of the axis that it names.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.values import Value
from specnn_runtime._kernels.indexed import MOST_INDICES
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._operators.tensor.indexing import gather, index, index_put, scatter
from specnn_runtime._tensor.functions.indexing import _require_not_negative

# The indexed array in the shape of the selection, and each index by the axis that it names.
_Selection = tuple[Value, Mapping[int, Value]]


def _by_position(table: Value, indices: Sequence[Value | None]) -> _Selection:
    """Follow NumPy: the indices' axes take their place if they are adjacent, and else come first."""
    named = {axis: value for axis, value in enumerate(indices) if value}
    picked = np.broadcast_shapes(*(value.shape for value in named.values()))
    rest = table.permuted([axis for axis in range(len(table.shape)) if axis not in named])
    at = min(named) if max(named) - min(named) < len(named) else 0
    shape: Shape = (*rest.shape[:at], *picked, *rest.shape[at:])
    after = (0,) * len(rest.shape[at:])
    placed = {
        axis: value._replace(shape=shape, strides=(0,) * at + value.broadcast_to(picked).strides + after)
        for axis, value in named.items()
    }
    strides = (*rest.steps[:at], *[0] * len(picked), *rest.steps[at:])
    return table._replace(shape=shape, strides=strides), placed


def _along(table: Value, indices: Value, axis: int) -> _Selection:
    strides = tuple([step * (n != axis) for n, step in enumerate(table.steps)])
    return table._replace(shape=indices.shape, strides=strides), {axis: indices}


def _is_plain(table: Value, indices: Sequence[Value | None], *others: Value) -> bool:
    given = [value for value in indices if value]
    if not 0 < len(given) <= MOST_INDICES or any(value.dtype != np.int64 for value in given):
        return False
    is_readable = all(value.size and min(value.steps, default=0) >= 0 for value in (table, *given, *others))
    return is_readable and bool(table.shape) and table.dtype.itemsize <= 8


def _settings(call: Call, table: Value, axes: Sequence[int]) -> dict[str, object]:
    wraps = call.op in (index, index_put)
    return {"bounds": [(-table.shape[n] * wraps, table.shape[n], table.steps[n]) for n in axes]}


def take(call: Call, graph: Graph) -> list[Call] | None:
    table, *indices = call.inputs if call.op in (index, gather) else call.inputs[::-1]
    if not _is_plain(table, indices, call.outputs[0]) or not graph.writer(call.outputs[0]):
        return None
    view, named = (
        _along(table, indices[0], call.settings["axis"])
        if call.op is gather
        else _by_position(table, indices)
    )
    return [
        Call(Op.TAKE, (view, *named.values()), call.outputs, _settings(call, table, [*named]), call.names)
    ]


def put(call: Call, graph: Graph) -> list[Call] | None:
    (source, values, *indices), [target] = call.inputs, call.outputs
    if call.settings["accumulate"] or values.dtype != target.dtype or not _is_plain(target, indices, values):
        return None
    if any(value and value.buffer is target.buffer for value in (values, *indices)):
        return None
    if source.buffer is target.buffer and source != target:
        return None
    view, named = (
        _along(target, indices[0], call.settings["axis"])
        if call.op is scatter
        else _by_position(target, indices)
    )
    if len(values.shape) > len(view.shape) or (call.op is scatter and values.shape != view.shape):
        return None
    inputs = (view, *named.values(), values.broadcast_to(view.shape))
    writing = Call(Op.PUT, inputs, (target,), _settings(call, target, [*named]), call.names)
    return [writing] if source == target else [copy(source, target), writing]


def check_signs(call: Call, graph: Graph) -> list[Call] | None:
    [indices] = call.inputs
    if call.settings["require"] is not _require_not_negative or indices.dtype != np.int64 or not indices.size:
        return None
    return [Call(Op.CHECK_SIGNS, (indices.unrepeated(),), ())]
