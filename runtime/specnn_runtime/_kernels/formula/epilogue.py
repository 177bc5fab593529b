"""A pointwise tree as the routine that a product's epilogue calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from typing import Any

import numpy as np
from numba.core import types

from specnn_formula.printing import text
from specnn_formula.tree import Node
from specnn_runtime._kernels.formula.control import loop
from specnn_runtime._kernels.formula.values import Values
from specnn_runtime._native import Array
from specnn_runtime._native.routines import flat_array_of, routine_address
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, first_lanes, no_result, primitive


class Varies(Enum):
    """How a variable of the tree varies over the product's result."""

    PRODUCT = auto()  # it is the result
    NEVER = auto()
    BY_ROW = auto()  # by filter, where each filter has a plane of its own
    BY_COLUMN = auto()  # by filter, where filters lie side by side
    BY_ELEMENT = auto()  # it lies as the result does


@dataclass(frozen=True, eq=False, repr=False)
class _Tree:
    root: Node
    varies: tuple[Varies, ...]

    def __repr__(self) -> str:
        """What the kernel cache knows the routine by."""
        return f"{text(self.root)} {[way.name for way in self.varies]}"


def epilogue_table(columns: int, operands: Sequence[Array | None]) -> Array:
    """Return the routine's `parameters`, to be viewed in the result's dtype. It keeps no operand alive."""
    places = [(0, 0) if array is None else (array.ctypes.data, array.size) for array in operands]
    return np.array([(columns, 0), *places], np.int64).ravel()


def _entry(parameters: Argument, index: int) -> Any:
    builder = parameters.builder
    return builder.load(
        builder.gep(builder.bitcast(parameters.memory.data, INT64.as_pointer()), [INT64(index)])
    )


@primitive(lambda parameters: types.int64)
def _columns_of(parameters: Argument) -> Any:
    return _entry(parameters, 0)


@cache
def epilogue_routine(root: Node, varies: tuple[Varies, ...], dtype: np.dtype[Any]) -> int:
    """The tree's variables are x0, x1 and so on."""
    tree, by_column = _Tree(root, varies), Varies.BY_COLUMN in varies

    @primitive(no_result)
    def apply(
        out: Argument, at: Argument, count: Argument, row: Argument, column: Argument, parameters: Argument
    ) -> None:
        builder, result = out.builder, out.memory
        like = Lanes(builder, result.vector, None)
        starts = {Varies.PRODUCT: at, Varies.BY_ELEMENT: at, Varies.BY_COLUMN: column}
        memories = [
            result
            if way is Varies.PRODUCT
            else replace(
                result,
                data=builder.inttoptr(_entry(parameters, 2 * n + 2), result.data.type),
                size=_entry(parameters, 2 * n + 3),
            )
            for n, way in enumerate(tree.varies)
        ]
        steady = {
            n: like.filled(memories[n].element(row.integer if way is Varies.BY_ROW else INT64(0)))
            for n, way in enumerate(tree.varies)
            if way not in starts
        }

        def emit(index: Any, mask: Lanes | None) -> None:
            def load(node: Node) -> Lanes:
                n = int(node.payload[1:])
                if n in steady:
                    return steady[n]
                return memories[n].load(builder.add(starts[tree.varies[n]].integer, index), mask)

            [value] = Values(out.context, like, load).compute([tree.root])
            # Without the fence, LLVM makes a masked store of a ReLU in place, which is slow with AVX2.
            result.store(builder.add(at.integer, index), value.intrinsic("arithmetic.fence"), mask)

        whole = builder.and_(count.integer, INT64(-result.vector.lanes))
        with loop(builder, INT64(0), whole, result.vector.lanes) as index:
            emit(index, None)
        with builder.if_then(builder.icmp_signed("<", whole, count.integer)):
            emit(whole, first_lanes(builder, result.vector, builder.sub(count.integer, whole)))

    def activation(
        out: Array, at: int, step: int, rows: int, count: int, channel: int, parameters: Array
    ) -> None:
        columns = _columns_of(parameters)
        for row in range(rows):
            index = at + row * step
            end, column = index + count, index % columns if by_column else 0
            while index < end:
                length = min(end - index, columns - column) if by_column else count
                apply(out, index, length, channel + row, column, parameters)
                index, column = index + length, 0

    array = flat_array_of(dtype)
    return routine_address(activation, array, *[types.int64] * 5, array)
