"""A pointwise tree as the routine that a product's epilogue calls."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numba.core import types

from specnn_formula.printing import text
from specnn_formula.tree import Node
from specnn_runtime._kernels.formula.values import Values
from specnn_runtime._native import Array
from specnn_runtime._native.routines import flat_array_of, routine_address
from specnn_runtime._native.vector import lanes, load, store
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, like_first, primitive


@dataclass(frozen=True, eq=False, repr=False)
class _Tree:
    root: Node

    def __repr__(self) -> str:
        """What the kernel cache knows the routine by."""
        return text(self.root)


@cache
def epilogue_routine(root: Node, names: tuple[str, ...], by_channel: bool, dtype: np.dtype[Any]) -> int:
    """The first of `names` is the product. `parameters` has a column for each, and a row for each channel."""
    tree, channel_step = _Tree(root), len(names) if by_channel else 0

    @primitive(like_first)
    def applied(product: Argument, parameters: Argument, row: Argument) -> Lanes:
        def argument(node: Node) -> Lanes:
            if column := names.index(node.payload):
                return product.lanes.filled(
                    parameters.memory.element(row.builder.add(row.integer, INT64(column)))
                )
            return product.lanes

        return Values(product.context, product.lanes, argument).compute([tree.root])[0]

    def activation(
        out: Array, at: int, step: int, rows: int, columns: int, channel: int, parameters: Array
    ) -> None:
        n = lanes(out)
        for row in range(rows):
            first = (channel + row) * channel_step
            index = at + row * step
            end = index + columns
            while index + n <= end:
                store(out, index, applied(load(out, index), parameters, first))
                index += n
            if index < end:
                store(out, index, applied(load(out, index, end - index), parameters, first), end - index)

    array = flat_array_of(dtype)
    return routine_address(activation, array, *[types.int64] * 5, array)
