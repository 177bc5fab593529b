"""Products of a few rows, whose speed is that of reading the weights.

A core reads memory fastest as several long streams at once: four are half as fast again as one. So a thread's
share of the panels is cut into that many runs, and it takes a slice of each in turn.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.compact.storage import BLOCK, LINE, WIDTH
from specnn_runtime._kernels.matrix.compact.tile import TILE_ROWS, Tile, primitives_of
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.multiply import blocks_of
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, get_num_threads, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import scratch

FEW_ROWS = 16
# The most matrices that one launch multiplies by, side by side.
MOST_PARTS = 4
_STREAMS, _SLICE_BYTES, _LEAD_BYTES = 4, 1024, 1024


class Operands(NamedTuple):
    """The sizes of a product, and of its panels."""

    rows: int
    columns: int
    depth: int
    pitch: int  # of the left operand's rows
    panel_bytes: int
    header_bytes: int


class Slices(NamedTuple):
    depth_block: int  # after which the sums are added to the result
    depth: int
    step_bytes: int  # of a panel, for each step down the depth
    lead_bytes: int
    pace: int


def side_by_side(parts: Sequence[Array]) -> tuple[Array, ...]:
    """Return always as many, so that one kernel serves."""
    return tuple([*parts] * MOST_PARTS)[:MOST_PARTS]


def runs_of_panels(widths: Sequence[int], panel_bytes: int, lengths: Sequence[int]) -> list[tuple[int, ...]]:
    """Cut each part into runs of so many panels. Return their parts, offsets, first columns and widths."""
    return [
        (
            part,
            column // WIDTH * panel_bytes,
            sum(widths[:part]) + column,
            min(length * WIDTH, width - column),
        )
        for part, (width, length) in enumerate(zip(widths, lengths, strict=True))
        for column in range(0, width, length * WIDTH)
    ]


@cache
def _streaming_kernel(tile: type[Tile]) -> Kernel:
    sum_slice, deliver = primitives_of(tile)

    @kernel
    def stream_panels(
        start: int,
        stop: int,
        source: Array,
        parts: tuple[Array, ...],
        bias: Array,
        out: Array,
        panels: Array,
        p: Operands,
        s: Slices,
        epilogue: Epilogue,
    ) -> None:
        """An item is a panel of each stream. `panels` describes them, with a width of 0 for none."""
        room, left = (p.rows + 1) * WIDTH, (source, 0, p.pitch)
        totals, mode = scratch(out, panels.shape[1] * room), flush_subnormals(out)
        for item in range(start, stop):
            for depth0 in range(0, p.depth, s.depth_block):
                depth1 = min(depth0 + s.depth_block, p.depth)
                for begin in range(depth0, depth1, s.depth):
                    end = min(begin + s.depth, depth1)
                    for stream in range(panels.shape[1]):
                        at, column, columns = (
                            panels[item, stream, 1],
                            panels[item, stream, 2],
                            panels[item, stream, 3],
                        )
                        if not columns:
                            break
                        weights, numbers = parts[panels[item, stream, 0]], at + p.header_bytes
                        panel = (
                            (p.rows, columns, p.depth),
                            left,
                            (weights, at, p.header_bytes),
                            (bias, column, 0 if depth0 else bias.size),
                            (totals, stream * room),
                        )
                        sum_slice(
                            *panel,
                            (begin, end, begin - depth0),
                            (weights, numbers, p.panel_bytes - p.header_bytes),
                            (weights, numbers + begin * s.step_bytes + s.lead_bytes, s.pace),
                        )
                        if end == depth1:
                            deliver(*panel, (out, column, p.columns, epilogue.accumulates | depth0))
                        if end == p.depth:
                            activate(epilogue, out, column, p.columns, p.rows, columns, 0)
        restore_subnormals(mode)

    return stream_panels


@lru_cache(maxsize=256)
def _streams(widths: tuple[int, ...], panel_bytes: int, threads: int) -> Array:
    panels = np.array(runs_of_panels(widths, panel_bytes, [1] * len(widths)), np.int64)
    shares = min(threads, len(panels))
    length = blocks_of(len(panels), shares * _STREAMS)
    table = np.zeros((shares, length, _STREAMS, 4), np.int64)
    for items, (low, high) in zip(
        table, pairwise(np.arange(shares + 1) * len(panels) // shares), strict=True
    ):
        for stream, run in enumerate(np.array_split(panels[low:high], _STREAMS)):
            items[: len(run), stream] = run
    return table.reshape(-1, _STREAMS, 4)


def streaming_launch(
    tile: type[Tile],
    arrays: tuple[Array, Sequence[Array], Array, Array],
    widths: tuple[int, ...],
    p: Operands,
    depth_block: int,
    epilogue: Epilogue,
) -> Launch:
    """The arrays are the left operand, the bytes of each part's panels, the bias and the result."""
    (left, parts, bias, out), panels = arrays, _streams(widths, p.panel_bytes, get_num_threads())
    itemsize = 1 if p.header_bytes else p.panel_bytes // (WIDTH * p.depth)
    step, tiles = WIDTH * itemsize, blocks_of(p.rows, TILE_ROWS)
    # Several tiles take longer over a slice, and then loading and storing their sums counts for more.
    depth = tiles * max(_SLICE_BYTES // step, BLOCK // itemsize)
    s = Slices(depth_block, depth, step, max(_LEAD_BYTES, depth * step), blocks_of(LINE, tiles))
    args = (left, side_by_side(parts), bias, out, panels, p, s, epilogue)
    return Launch(_streaming_kernel(tile), len(panels), *args, work=(p.rows // 8 + 1) * p.columns * p.depth)
