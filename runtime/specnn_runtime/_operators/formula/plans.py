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
from specnn_runtime._kernels import half
from specnn_runtime._kernels.formula.schedule import identities_of, kernel_of
from specnn_runtime._native import Array, launch
from specnn_runtime._native.memory import allocator
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.large.copying import contiguous

# An array's shape, strides and dtype, and whether it is aligned.
Layout = tuple[Shape, Shape, np.dtype[Any], bool]

_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
# Kernels convert these as they load them.
_READABLE = frozenset(np.dtype(code) for code in "?bBhHiIqQfd")


class Plan:
    """Computes a formula's results in `dtype`, from operands that have the given layouts.

    The arithmetic is done in `working`, if that is given, and in float32 for 16-bit floats.
    """

    def __init__(
        self,
        formula: Formula,
        extents: Extents,
        layouts: Sequence[Layout],
        dtype: np.dtype[Any],
        working: np.dtype[Any] | None = None,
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
        read = [name for name in given if name in loops.strides]
        stored = tuple(given[name][2] if _is_readable(given[name][2]) else _FLOAT32 for name in read)
        if working is None:
            working = _FLOAT32 if half.is_readable(dtype) else dtype
        if working != dtype:
            dtype, stored = working, (*stored, *[dtype] * len(self.shapes))
        self._kernel, self._launches = kernel_of(schedule, dtype, stored), tiling.launches
        self._table = np.array(tiling.table, np.int64)
        self._operands = [([*given].index(name), loops.copied.get(name)) for name in read]
        orders = [loops.copied.get(name) for name in formula.results]
        self._result_orders = orders if any(orders) else None
        self._results = [allocator(shape, self.dtype) for shape in self.shapes]
        self._between_phases = [
            allocator((length,), _FLOAT64 if buffer.role is Role.TOTAL else dtype)
            for buffer, length in tiling.lengths.items()
        ]
        sizes = {axis: math.prod(extent) for axis, extent in extents.items()} | loops.sizes
        # A size, or the name of a setting.
        self._numbers: list[Any] = [
            float(sizes[node.payload]) if node.op == "size" else node.payload for node in schedule.numbers
        ]

    def run(
        self, arrays: Sequence[Array], settings: Mapping[str, float], out: Array | None = None
    ) -> list[Array]:
        """`out` is contiguous, for a lone result. It may be an operand only if nothing is reduced."""
        # Plain loops: this is most of the time of a small call.
        passed, results, numbers = [], [], []
        for position, order in self._operands:
            # The kernel looks inside the object, so nothing may merely pass for an ndarray.
            array = np.asarray(arrays[position])
            passed.append(array if order is None else _readable(array, order))
        for allocate in self._results:
            results.append(allocate() if out is None else np.asarray(out))
        passed += results
        for allocate in self._between_phases:
            passed.append(allocate())
        for number in self._numbers:
            numbers.append(settings.get(number, number))
        for phase, tiles, work in self._launches:
            launch(self._kernel, tiles, phase, self._table, tuple(map(id, passed)), tuple(numbers), work=work)
        return [*map(_reordered, results, self._result_orders)] if self._result_orders else results

    @property
    def copied(self) -> dict[int, Shape]:
        """The positions of the operands that `run` copies, each with the order of the copy's axes."""
        return {position: order for position, order in self._operands if order is not None}

    def launches(self, addresses: Sequence[int]) -> list[Launch] | None:
        """Return what `run` would launch, if it would copy nothing. The formula has no settings.

        `addresses` are those of the operands' first elements, and then of the results'.
        """
        if self.copied or self._result_orders:
            return None
        between = [allocate() for allocate in self._between_phases]
        passed = [addresses[position] for position, _ in self._operands] + [*addresses[-len(self.shapes) :]]
        table = np.array([*passed, *(array.ctypes.data for array in between)], np.int64)
        args = self._table, identities_of(table), tuple(self._numbers)
        return [
            Launch(self._kernel, tiles, phase, *args, work=work, addresses=table, keeps=between)
            for phase, tiles, work in self._launches
        ]


def layouts_of(arrays: Sequence[Array]) -> tuple[Layout, ...]:
    layouts: tuple[Layout, ...] = ()
    for array in arrays:  # Quicker than a comprehension, for so few.
        layouts += ((array.shape, array.strides, array.dtype, array.flags.aligned),)
    return layouts


def _is_readable(dtype: np.dtype[Any]) -> bool:
    return dtype in _READABLE or half.is_readable(dtype)


def _steps(shape: Shape, strides: Shape, dtype: np.dtype[Any], aligned: bool) -> Shape | None:
    """Return strides in elements, or None for an array that a kernel cannot read."""
    return tuple(stride // dtype.itemsize for stride in strides) if aligned and _is_readable(dtype) else None


def _readable(array: Array, order: Shape) -> Array:
    return contiguous((array if _is_readable(array.dtype) else array.astype(_FLOAT32)).transpose(order))


def _reordered(result: Array, order: Shape | None) -> Array:
    """Turn a result that was written with its axes in `order` into what it should be."""
    if order is None:
        return result
    return contiguous(result.reshape([result.shape[axis] for axis in order]).transpose(np.argsort(order)))
