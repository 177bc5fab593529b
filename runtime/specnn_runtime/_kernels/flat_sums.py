"""The sums of `box_sums` for centred windows at stride 1, whose target has the source's shape.

A plane is then one flat run in which each tap is a fixed offset, so vectors stay full however short the rows.
"""

from functools import cache

from specnn_runtime._kernels.loops import load_wide, rolled
from specnn_runtime._kernels.streams import fetch_stream
from specnn_runtime._native import Array, Kernel, helper, kernel
from specnn_runtime._native.vector import Vector, lanes, load, load_where, scratch, splat, store

# Columns are numbered in bytes, so that one comparison masks four registers of float32. Within these limits
# no tap wraps around into a row, from either of its ends or from the number that follows the plane.
WIDEST, FARTHEST_TAP, PAST_THE_PLANE = 128, 32, 192
# The tables are padded to a multiple of this, the most bytes in a vector.
GRAIN = 64


@cache
def sum_flat(spreading: bool) -> Kernel:
    @helper
    def weighed(source: Array, plane: int, i: int, inside: Vector, weights: Array) -> Vector:
        values = load_where(source, plane + i, inside)
        return values * load_where(weights, i, inside) if spreading else values

    @kernel
    def sum_taps(
        start: int,
        stop: int,
        source: Array,
        target: Array,
        columns: Array,
        weights: Array,
        width: int,
        above: int,
        beside: int,
    ) -> None:
        """Items are the rows of (plane, element) arrays. Windows reach `above` rows and `beside` columns.

        The sums along rows go to a buffer between margins of zeros, so the sums down columns need no masks.
        """
        size, step, margin = source.shape[1], lanes(columns), -(-above * width // GRAIN) * GRAIN
        buffer = scratch(source, columns.size + 2 * margin)
        for i in range(0, buffer.size, lanes(buffer)):
            rolled(i)
            store(buffer, i, splat(buffer, 0))
        for at in range(start * size, stop * size, size):
            for i in range(0, size, step):
                fetch_stream(source, at + i + size, source.itemsize)
                own = load(columns, i)
                total = weighed(source, at, i, own < width, weights)
                for tap in range(1, beside + 1):
                    rolled(tap)
                    total += weighed(source, at, i - tap, own - tap < width, weights)
                    total += weighed(source, at, i + tap, own + tap < width, weights)
                store(buffer, margin + i, total)
            for i in range(0, size, 4 * lanes(source)):
                fetch_stream(target, at + i + size, 4)
                sums = load_wide(buffer, 4, margin + i)
                for tap in range(1, above + 1):
                    rolled(tap)
                    sums += load_wide(buffer, 4, margin + i - tap * width)
                    sums += load_wide(buffer, 4, margin + i + tap * width)
                store(target, at + i, sums if spreading else sums * load_wide(weights, 4, i), size - i)

    return sum_taps
