"""The kernel of a schedule: it finds each tile's bounds and buffers, and emits the stages."""

from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.np.numpy_support import from_dtype

from specnn_formula.schedule.phases import Phase, Schedule
from specnn_formula.schedule.tasks import Buffer, Role
from specnn_formula.schedule.tiling import slots_of
from specnn_runtime._kernels import half
from specnn_runtime._kernels.formula.buffers import View
from specnn_runtime._kernels.formula.control import loop, smaller
from specnn_runtime._kernels.formula.stage import StageEmitter, Tile
from specnn_runtime._native import Array, Kernel, kernel
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive
from specnn_runtime._native.vector.types import VectorType, vector_like

_Dtypes = tuple[np.dtype[Any], ...]
# Where NumPy's C interface keeps the address of an array's first element: just after the object's header.
_DATA_OFFSET = object.__basicsize__

_kernels: dict[tuple[str, _Dtypes], Kernel] = {}


@lru_cache(maxsize=4096)
def kernel_of(schedule: Schedule, dtype: np.dtype[Any], operands: _Dtypes) -> Kernel:
    """Return `kernel(phase, table, arrays, numbers)`, whose items are tiles. It computes in `dtype`.

    `operands` are the dtypes of the first arrays, and may go on to those of the results.
    `arrays` holds the `id` of each aligned ndarray, which the caller keeps alive. Passing the arrays
    themselves would double the time of compiling and of a small call, and the table describes them already.
    """
    key = repr(schedule), (dtype, *operands)
    if key not in _kernels:
        _kernels[key] = _new_kernel(schedule, dtype, operands)
    return _kernels[key]


def identities_of(addresses: Array) -> tuple[int, ...]:
    """Return what a kernel takes for the `id`s of arrays at these addresses, while their table lives."""
    first = addresses.ctypes.data - _DATA_OFFSET
    return tuple(range(first, first + addresses.nbytes, addresses.itemsize))


def _new_kernel(schedule: Schedule, dtype: np.dtype[Any], operands: _Dtypes) -> Kernel:
    @primitive(no_result)
    def run(start: Argument, stop: Argument, phase: Argument, *arguments: Argument) -> None:
        emitter = _ScheduleEmitter(schedule, dtype, operands, *arguments)
        for number in range(len(schedule.phases)):
            with phase.builder.if_then(phase.builder.icmp_signed("==", phase.integer, INT64(number))):
                emitter.emit_phase(number, start.integer, stop.integer)

    def formula(start: int, stop: int, phase: int, table: Array, arrays: Any, numbers: Any) -> None:
        run(start, stop, phase, table, arrays, numbers)

    return kernel(formula)


class _ScheduleEmitter:
    def __init__(
        self,
        schedule: Schedule,
        dtype: np.dtype[Any],
        operands: _Dtypes,
        table: Argument,
        arrays: Argument,
        numbers: Argument,
    ) -> None:
        self.schedule, self.dtype = schedule, from_dtype(dtype)
        self.context, self.builder = table.context, table.builder
        self.table = {slot: table.memory.element(INT64(n)) for n, slot in enumerate(slots_of(schedule))}
        self.views = {
            buffer.name: self._view(buffer, self._data_of(array), own)
            for buffer, array, own in zip_longest(schedule.arrays, _members(arrays), operands)
        }
        self.numbers = {
            node: number.lanes_of(VectorType(self.dtype, 1))
            for node, number in zip(schedule.numbers, _members(numbers), strict=True)
        }

    def emit_phase(self, number: int, start: Any, stop: Any) -> None:
        builder, phase, nrt = self.builder, self.schedule.phases[number], self.context.nrt
        views = dict(self.views)
        if phase.local:
            block = nrt.meminfo_alloc_aligned(builder, self.table["scratch",], 64)
            for buffer in phase.local:
                address = builder.gep(nrt.meminfo_data(builder, block), [self.table["offset", buffer.name]])
                views[buffer.name] = self._view(buffer, address)
        largest = max(len(stage.axes) for stage in phase.stages)
        with loop(builder, start, stop) as item:
            tile = self._tile(number, phase, item, views)
            for stage in phase.stages:
                StageEmitter(tile, stage, len(stage.axes) == largest).emit()
        if phase.local:
            nrt.decref(builder, types.MemInfoPointer(types.voidptr), block)

    def _tile(self, number: int, phase: Phase, item: Any, views: dict[str, View]) -> Tile:
        builder = self.builder
        bounds = {axis: (INT64(0), self.table["size", axis]) for axis in self.schedule.order}
        counts, indices = {}, {}
        for axis in reversed(phase.tiled):
            size, length = self.table["size", axis], self.table["tile", number, axis]
            counts[axis] = builder.udiv(builder.add(size, builder.sub(length, INT64(1))), length)
            item, indices[axis] = builder.udiv(item, counts[axis]), builder.urem(item, counts[axis])
            low = builder.mul(indices[axis], length)
            bounds[axis] = low, smaller(builder, builder.add(low, length), size)
        position = dict.fromkeys(phase.tile_axes, INT64(0))
        for extra, axes in phase.tile_axes.items():
            for axis in axes:
                position[extra] = builder.add(builder.mul(position[extra], counts[axis]), indices[axis])
        views = dict(views)
        for buffer in phase.local:  # It starts where the tile does.
            view, origin = views[buffer.name], INT64(0)
            for axis, stride in view.strides.items():
                origin = builder.sub(origin, builder.mul(bounds[axis][0], stride))
            views[buffer.name] = replace(view, origin=origin)
        places = {
            node: (buffer.name, part)
            for buffer in self.schedule.arrays + phase.local
            for part, node in enumerate(buffer.variables())
        }
        return Tile(
            self.context,
            builder,
            self.dtype,
            self.schedule.exact,
            bounds,
            position,
            views,
            places,
            self.numbers,
        )

    def _data_of(self, array: Argument) -> Any:
        field = self.builder.add(array.integer, INT64(_DATA_OFFSET))
        return self.builder.load(self.builder.inttoptr(field, cgutils.voidptr_t.as_pointer()))

    def _view(self, buffer: Buffer, address: Any, stored: np.dtype[Any] | None = None) -> View:
        is_half = stored is not None and half.is_readable(stored)
        if stored is None:
            vector = vector_like(types.float64 if buffer.role is Role.TOTAL else self.dtype)
        elif is_half:
            vector = vector_like(half.bits_type(stored))
        else:
            vector = vector_like(types.uint8 if stored.kind == "b" else from_dtype(stored))
        data = self.builder.bitcast(address, vector.llvm.element.as_pointer())
        memory = Memory(self.context, self.builder, vector, data, self.table["length", buffer.name])
        strides = {axis: self.table["stride", buffer.name, axis] for axis in self.schedule.axes_of(buffer)}
        return View(
            memory, INT64(0), strides, buffer.parts, buffer.role in (Role.OPERAND, Role.RESULT), is_half
        )


def _members(given: Argument) -> list[Argument]:
    values = cgutils.unpack_tuple(given.builder, given.value, len(given.type))
    return [
        replace(given, type=member, value=value) for member, value in zip(given.type, values, strict=True)
    ]
