"""Calling the register tile from a kernel: `out = row_scale * (left @ right) + addend + row_bias`."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._kernels.matrix.tile import FIELDS, PANEL_VECTORS
from specnn_runtime._native import Array, helper
from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.routines import emit_call
from specnn_runtime._native.vector import lanes, scratch
from specnn_runtime._native.vector.emit import call
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive

# As an index: leave this operand out.
ABSENT = -1


@primitive(no_result)
def multiply_panel(
    engine: Argument,
    size: Argument,
    left: Argument,
    right: Argument,
    out: Argument,
    addend: Argument | None = None,
    row_bias: Argument | None = None,
    lookahead: Argument | None = None,
    row_scale: Argument | None = None,
) -> None:
    """Multiply any number of rows by one panel, which has up to `PANEL_VECTORS` vectors of columns.

    Args:
        engine: `engine_for(dtype)`.
        size: `(rows, columns, depth)`.
        left: `(array, at, step, depths)`, whose element (m, k) is `array[at + m * step + depths[k]]`.
            `step` may instead be a table, with an offset for each row. `depths` is not negative and
            increases strictly; 0, 1, 2 and so on is the fastest.
        right: `(array, at, depths)`, whose element (k, n) is `array[at + depths[k] + n]`. It is read in
            whole vectors, so it must be readable up to the next multiple of the lanes. A fourth member,
            unless it is 0, promises that `depths` holds its multiples, which is faster.
        out: `(array, at, step)`, whose element (m, n) is `array[at + m * step + n]`.
        addend: The same form. It may be `out` itself, and with `step` 0 it is a bias for each column.
        row_bias: `(array, at)`.
        lookahead: What to fetch meanwhile; see `look_ahead`.
        row_scale: `(array, at)`.

    Tables are int64 arrays. An addend, a bias or a scale whose `at` is `ABSENT` is left out.
    """
    arguments = _TileArguments(size)
    arguments.set_left(*members(left))
    arguments.set_right(*members(right))
    arguments.set_matrix("out", *members(out))
    if addend is not None:
        with arguments.if_present(members(addend)[1]):
            arguments.set_matrix("addend", *members(addend))
    for name, by_row in (("row_bias", row_bias), ("row_scale", row_scale)):
        if by_row is not None:
            array, at = members(by_row)
            with arguments.if_present(at):
                arguments.set_array(name, array.memory, at.integer, arguments.rows)
    if lookahead is not None:
        arguments.set_array("lookahead", lookahead.memory, INT64(0))
    arguments.run(members(engine)[0].integer)


def members(group: Argument) -> list[Argument]:
    values = cgutils.unpack_tuple(group.builder, group.value)
    return [Argument(group.context, group.builder, *pair) for pair in zip(group.type, values, strict=True)]


def operands_of(group: Argument) -> list[Any]:
    """The members of a tuple of arrays and integers, as memory and as LLVM values."""
    return [part.memory if hasattr(part.type, "dtype") else part.integer for part in members(group)]


class _TileArguments:
    """The tile's arguments, on the stack. The tile checks no bounds, so in checked mode this does."""

    def __init__(self, size: Argument) -> None:
        self.context, self.builder = size.context, size.builder
        layout = ir.ArrayType(INT64, len(FIELDS))
        self.fields = cgutils.alloca_once_value(self.builder, ir.Constant(layout, None))
        self.rows, self.columns, self.depth = (member.integer for member in members(size))
        for name in ("rows", "columns", "depth"):
            self.set(name, getattr(self, name))

    def set(self, name: str, value: Any) -> None:
        self.builder.store(value, cgutils.gep_inbounds(self.builder, self.fields, 0, FIELDS.index(name)))

    def if_present(self, at: Argument) -> Any:
        return self.builder.if_then(self.builder.icmp_signed("!=", at.integer, INT64(ABSENT)))

    def set_array(self, name: str, memory: Memory, at: Any, count: Any = None) -> None:
        if count is not None:
            memory.require(at, count)
        self.set(name, self.builder.ptrtoint(self.builder.gep(memory.data, [at]), INT64))

    def set_left(self, array: Argument, at: Argument, step: Argument, depths: Argument) -> None:
        if hasattr(step.type, "dtype"):
            self.set_array("left_rows", step.memory, INT64(0), self.rows)
        else:
            self.set("left_step", step.integer)
        self.set_array("left_depths", depths.memory, INT64(0), self.depth)
        self.set_array("left", array.memory, at.integer)
        self._require(array, at, [(step, self.rows), (depths, self.depth)], INT64(1))

    def set_right(
        self, array: Argument, at: Argument, depths: Argument, step: Argument | None = None
    ) -> None:
        if step is not None:
            self.set("right_step", step.integer)
        self.set_array("right_depths", depths.memory, INT64(0), self.depth)
        self.set_array("right", array.memory, at.integer)
        spare = array.memory.vector.lanes - 1
        whole_vectors = self.builder.and_(self.builder.add(self.columns, INT64(spare)), INT64(~spare))
        self._require(array, at, [(depths, self.depth)], whole_vectors)

    def set_matrix(self, name: str, array: Argument, at: Argument, step: Argument) -> None:
        self.set_array(name, array.memory, at.integer)
        self.set(f"{name}_step", step.integer)
        self._require(array, at, [(step, self.rows)], self.columns)

    def run(self, address: Any) -> None:
        emit_call(
            self.context, self.builder, address, [types.int64], [self.builder.ptrtoint(self.fields, INT64)]
        )

    def _require(self, array: Argument, at: Argument, axes: list[tuple[Argument, Any]], run: Any) -> None:
        if not CHECK_BOUNDS:
            return
        builder, lowest, highest = self.builder, at.integer, at.integer
        for step, count in axes:
            low, high = self._extremes(step, count)
            lowest, highest = builder.add(lowest, low), builder.add(highest, high)
            run = builder.select(builder.icmp_signed(">", count, INT64(0)), run, INT64(0))
        with builder.if_then(builder.icmp_signed(">", run, INT64(0))):
            array.memory.require(lowest, builder.add(builder.sub(highest, lowest), run))

    def _extremes(self, step: Argument, count: Any) -> list[Any]:
        builder = self.builder
        slots = {
            "llvm.smin": cgutils.alloca_once_value(builder, INT64(2**60)),
            "llvm.smax": cgutils.alloca_once_value(builder, INT64(-(2**60))),
        }
        with cgutils.for_range(builder, count) as loop:
            is_table = hasattr(step.type, "dtype")
            offset = step.memory.element(loop.index) if is_table else builder.mul(step.integer, loop.index)
            for name, slot in slots.items():
                builder.store(call(builder, name, INT64, [builder.load(slot), offset], [INT64]), slot)
        return [builder.load(slot) for slot in slots.values()]


@helper
def panel_width(like: Array) -> int:
    """The most columns that one panel holds."""
    return PANEL_VECTORS * lanes(like)


@helper
def next_panel(like: Array, columns: int) -> int:
    """How many of `columns` to take next, so that no panel is left with one vector, which runs slowest."""
    width = PANEL_VECTORS * lanes(like)
    if PANEL_VECTORS > 2 and width < columns <= width + 2 * lanes(like):
        return width - lanes(like)
    return columns if columns < width else width


@helper
def multiples(step: int, count: int) -> Array:
    """The table of an axis with a constant step."""
    table = scratch(step, count)
    for index in range(count):
        table[index] = index * step
    return table
