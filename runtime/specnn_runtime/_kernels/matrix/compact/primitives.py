"""Calling a tile from a kernel. The arguments are tuples:

- product: `((rows, depth, header_bytes, panel_bytes), (left, at, pitch), (bias, is_present), totals)`.
- panel: `(bytes, at, column, columns, totals_at)`. Its totals take `WIDTH` for each row, and for one more.
- span: `(begin, end, continues)`: a slice of the depth, from a multiple of 4, or in int8 of `BLOCK`.

Bytes come from `bytes_of`.
"""

from functools import cache
from typing import Any, NamedTuple

from numba.core import cgutils, types

from specnn_runtime._kernels.matrix.compact.storage import LINE
from specnn_runtime._kernels.matrix.compact.tile import Tile, placed, sum_together, viewed
from specnn_runtime._kernels.matrix.panel import members, operands_of
from specnn_runtime._native.vector.primitive import INT64, Argument, Memory, no_result, primitive


@primitive(lambda arrays, index: types.UniTuple(types.int64, 2))
def bytes_of(arrays: Argument, index: Argument) -> Any:
    """One of several arrays of bytes, as an address and a size. Numba would count references to an array."""
    builder, (first, *others) = arrays.builder, operands_of(arrays)
    data, size = first.data, first.size
    for place, other in enumerate(others, 1):
        is_it = builder.icmp_signed("==", index.integer, INT64(place))
        data, size = builder.select(is_it, other.data, data), builder.select(is_it, other.size, size)
    return cgutils.pack_array(builder, [builder.ptrtoint(data, INT64), size])


def _run_of(group: Argument) -> Memory:
    memory, at, count = placed(group)
    memory.require(at, count)
    return viewed(memory, at, types.uint8)


class Primitives(NamedTuple):
    sum_slice: Any
    sum_panels: Any
    widen: Any
    deliver: Any


@cache
def primitives_of(tile: type[Tile]) -> Primitives:
    lineage = tile.__mro__[:-1]  # The kernel cache follows only a class's own methods.

    @primitive(lambda *args: types.int64)
    def sum_slice(
        product: Argument, panel: Argument, span: Argument, stream: Argument, numbers: Argument | None = None
    ) -> Any:
        """Sum into the panel's totals, and return how far the stream has been fetched.

        Args:
            stream: `(bytes, at, pace)`: what to fetch meanwhile, so many bytes for each line of weights read.
            numbers: `(bytes, at, count)`, if they are not the panel's own.
        """
        emitter = lineage[0](product, panel)
        if numbers is not None:
            emitter.numbers = _run_of(numbers)
        emitter.start_fetching(*placed(stream))
        emitter.sum_slice(operands_of(span))
        return product.builder.load(emitter.fetched)

    @primitive(no_result)
    def sum_panels(product: Argument, panels: Argument, span: Argument, ahead: Argument) -> None:
        """Sum one row by several panels at once. Each is fetched from `ahead` bytes into its numbers on."""
        emitters = [lineage[0](product, panel) for panel in members(panels)]
        for emitter in emitters:
            emitter.start_fetching(emitter.numbers, ahead.integer, INT64(LINE))
        sum_together(emitters, [INT64(0)], operands_of(span))

    @primitive(no_result)
    def widen(product: Argument, panel: Argument, target: Argument) -> None:
        """Store the panel's numbers, widened, in `(bytes, at, count)`."""
        lineage[0](product, panel).widen(_run_of(target))

    @primitive(no_result)
    def deliver(product: Argument, panel: Argument, out: Argument) -> None:
        """Store the result in `out`, or add it to that: `(array, at, step, adds)`, with `at` for column 0."""
        lineage[0](product, panel).deliver(out)

    return Primitives(sum_slice, sum_panels, widen, deliver)
