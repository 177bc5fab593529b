"""Running a formula on arrays: all that depends on their layout is worked out once, in a plan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from specnn_formula.formula import Formula
from specnn_formula.schedule.loops import find_loops
from specnn_formula.schedule.phases import find_schedule
from specnn_formula.schedule.tasks import Role
from specnn_formula.schedule.tiling import find_tiling
from specnn_formula.shapes import Extents, Shape, shape_of
from specnn_runtime._kernels.formula.schedule import kernel_of
from specnn_runtime._kernels.layouts import memory_of, span_of
from specnn_runtime._native import Array, dense, empty, launch
from specnn_runtime._operators.large.copying import contiguous

# An array's shape, strides and dtype.
Layout = tuple[Shape, Shape, np.dtype[Any]]

_FLOAT64 = np.dtype(np.float64)
# Kernels convert these as they load them. Booleans pass as bytes.
_READABLE = frozenset(np.dtype(code) for code in "?bBhHiIqQfd")


class Plan:
    """Computes a formula's results in `dtype`, from operands that have the given layouts."""

    def __init__(
        self, formula: Formula, extents: Extents, layouts: Sequence[Layout], dtype: np.dtype[Any]
    ) -> None:
        self.dtype, self.shapes = (
            dtype,
            [shape_of(result.axes, extents) for result in formula.results.values()],
        )
        given = dict(zip(formula.operands, layouts, strict=True))
        strides = {name: _steps(*layout) for name, layout in given.items()}
        loops = find_loops(formula, extents, strides)
        schedule = find_schedule(formula, loops.structure)
        tiling = find_tiling(schedule, loops)
        self._kernel, self._launches = kernel_of(schedule, dtype), tiling.launches
        self._table = np.array(tiling.table, np.int64)
        # For each operand that is read: its position, the order of its axes if it needs a copy, and its span.
        self._operands = [
            (position, loops.copied.get(name), 0 if 0 in shape else span_of(shape, strides[name]))
            for position, (name, (shape, _, _)) in enumerate(given.items())
            if name in loops.strides
        ]
        self._result_orders = [loops.copied.get(name) for name in formula.results]
        self._passed = [
            ((length,), _FLOAT64 if buffer.role is Role.TOTAL else dtype)
            for buffer, length in tiling.lengths.items()
        ]
        sizes = {axis: math.prod(extent) for axis, extent in extents.items()} | loops.sizes
        # A size, or the name of a setting.
        self._numbers = [
            float(sizes[node.payload]) if node.op == "size" else node.payload for node in schedule.numbers
        ]

    def run(
        self, arrays: Sequence[Array], settings: Mapping[str, float], out: Array | None = None
    ) -> list[Array]:
        """`out` is contiguous, for a lone result. It may be an operand only if nothing is reduced."""
        # Plain loops: this is most of the time of a small call.
        flat = []
        for position, order, span in self._operands:
            array = arrays[position]
            if order is None and array.dtype is self.dtype and array.flags.carray:
                flat.append(array.ravel())
            else:
                flat.append(_memory(array, order, span))
        results = [empty(shape, self.dtype) for shape in self.shapes] if out is None else [out]
        for result in results:
            flat.append(result.ravel())
        for shape, dtype in self._passed:
            flat.append(empty(shape, dtype))
        numbers = tuple([settings.get(number, number) for number in self._numbers]) if self._numbers else ()
        for phase, tiles, work in self._launches:
            launch(self._kernel, tiles, phase, self._table, tuple(flat), numbers, work=work)
        return [*map(_reordered, results, self._result_orders)] if any(self._result_orders) else results


def _steps(shape: Shape, strides: Shape, dtype: np.dtype[Any]) -> Shape:
    """Strides in elements. An array that a kernel cannot read gets backward ones, which ask for a copy."""
    is_readable = dtype in _READABLE and not any(stride % dtype.itemsize for stride in strides)
    return tuple(stride // dtype.itemsize if is_readable else -1 for stride in strides)


def _memory(array: Array, order: Shape | None, span: int) -> Array:
    if array.dtype not in _READABLE:
        array = array.astype(np.float32)
    if order is not None:
        memory = contiguous(array.transpose(order)).ravel()
    else:
        memory = dense(memory_of(array, span))
    return memory.view(np.uint8) if memory.dtype.kind == "b" else memory


def _reordered(result: Array, order: Shape | None) -> Array:
    """Turn a result that was written with its axes in `order` into what it should be."""
    if order is None:
        return result
    return contiguous(result.reshape([result.shape[axis] for axis in order]).transpose(np.argsort(order)))
