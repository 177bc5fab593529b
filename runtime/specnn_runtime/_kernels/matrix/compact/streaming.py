"""Products of a few rows, whose speed is that of reading the weights.

A core reads memory fastest as several long streams at once: four are a quarter faster than one. So a thread's
share of the panels is cut into that many runs, and it takes a slice of each in turn.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._kernels.matrix.compact.primitives import bytes_of, primitives_of
from specnn_runtime._kernels.matrix.compact.storage import BLOCK, LINE, WIDTH
from specnn_runtime._kernels.matrix.compact.tile import TILE_ROWS
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.multiply import blocks_of, even_block
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, get_num_threads, helper, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import scratch

FEW_ROWS = TILE_ROWS
# The most matrices that one launch multiplies by, side by side.
MOST_PARTS = 4
_STREAMS = 4
# With several rows, a stream's turn is a slice, during which the next is fetched.
_SLICE_BYTES, _ONE_ROW_LEAD_BYTES = 1024, 256
# A thread's share is cut into pieces of at least this, since claiming one interrupts the streams.
_PIECE_BYTES = 512 * 1024

# The left operand, the bytes of each part's panels, the bias and the result.
Arrays: TypeAlias = tuple[Array, tuple[Array, ...], Array, Array]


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
    turns: int  # panels of each stream in an item


def arrays_of(left: Array, parts: Sequence[Array], bias: Array, out: Array) -> Arrays:
    """There are always as many parts, so that one kernel serves."""
    return left, tuple([*parts] * MOST_PARTS)[:MOST_PARTS], bias, out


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


@helper
def _panel(parts: tuple[Array, ...], panels: Array, item: int, stream: int, rows: int) -> tuple[Any, ...]:
    weights, at = bytes_of(parts, panels[item, stream, 0]), panels[item, stream, 1]
    return weights, at, panels[item, stream, 2], panels[item, stream, 3], stream * (rows + 1) * WIDTH


@cache
def _streaming_kernel(tile: type, is_one_row: bool) -> Kernel:
    sum_slice, sum_panels, _, deliver = primitives_of(tile)

    @helper
    def sum_row(product: Any, parts: Any, panels: Array, item: int, low: int, high: int, s: Slices) -> None:
        """One row's sums for all the streams fit in the registers, so their turns are short."""
        first = _panel(parts, panels, item, 0, 1), _panel(parts, panels, item, 1, 1)
        last = _panel(parts, panels, item, 2, 1), _panel(parts, panels, item, 3, 1)
        sum_panels(product, first + last, (low, high, 0), low * s.step_bytes + _ONE_ROW_LEAD_BYTES)

    @helper
    def sum_rows(product: Any, parts: Any, panels: Array, item: int, low: int, high: int, s: Slices) -> None:
        (rows, _, header_bytes, _), begin = product[0], low
        while begin < high:
            end = min(begin + s.depth, high)
            for stream in range(_STREAMS):
                panel = _panel(parts, panels, item, stream, rows)
                if panel[3]:
                    ahead = panel[1] + header_bytes + end * s.step_bytes
                    sum_slice(product, panel, (begin, end, begin - low), (panel[0], ahead, LINE))
            begin = end

    sum_streams = sum_row if is_one_row else sum_rows

    @helper
    def stream_item(
        arrays: Arrays, totals: Array, panels: Array, item: int, p: Operands, s: Slices, epilogue: Epilogue
    ) -> None:
        (source, parts, bias, out), low = arrays, 0
        while low < p.depth and panels[item, 0, 3]:
            high, sizes = min(low + s.depth_block, p.depth), (p.rows, p.depth, p.header_bytes, p.panel_bytes)
            product = sizes, (source, 0, p.pitch), (bias, 0 if low else bias.size), totals
            sum_streams(product, parts, panels, item, low, high, s)
            for stream in range(_STREAMS):
                panel = _panel(parts, panels, item, stream, p.rows)
                if panel[3]:
                    deliver(product, panel, (out, 0, p.columns, epilogue.accumulates | low))
                    if high == p.depth:
                        activate(epilogue, out, panel[2], p.columns, p.rows, panel[3], 0)
            low = high

    @kernel
    def stream_panels(
        start: int, stop: int, arrays: Arrays, panels: Array, p: Operands, s: Slices, epilogue: Epilogue
    ) -> None:
        """Each row of `panels` describes a panel of each stream, with a width of 0 for none."""
        totals = scratch(arrays[0], _STREAMS * (p.rows + 1) * WIDTH)
        mode = flush_subnormals(totals)
        for item in range(start * s.turns, stop * s.turns):
            stream_item(arrays, totals, panels, item, p, s, epilogue)
        restore_subnormals(mode)

    return stream_panels


@lru_cache(maxsize=256)
def _streams(widths: tuple[int, ...], panel_bytes: int, threads: int) -> tuple[Array, int]:
    panels = np.array(runs_of_panels(widths, panel_bytes, [1] * len(widths)), np.int64)
    shares = min(threads, len(panels))
    length = blocks_of(len(panels), shares * _STREAMS)
    turns = even_block(length, blocks_of(_PIECE_BYTES, _STREAMS * panel_bytes))
    table = np.zeros((shares, blocks_of(length, turns) * turns, _STREAMS, 4), np.int64)
    for items, (low, high) in zip(
        table, pairwise(np.arange(shares + 1) * len(panels) // shares), strict=True
    ):
        items[:, :, :2] = panels[low, :2]  # What a stream without a panel reads, which stays in cache.
        for stream, run in enumerate(np.array_split(panels[low:high], _STREAMS)):
            items[: len(run), stream] = run
    return table.reshape(-1, _STREAMS, 4), turns


def streaming_launch(
    tile: type,
    arrays: Arrays,
    widths: tuple[int, ...],
    p: Operands,
    depth_block: int,
    epilogue: Epilogue,
) -> Launch:
    panels, turns = _streams(widths, p.panel_bytes, get_num_threads())
    itemsize = 1 if p.header_bytes else p.panel_bytes // (WIDTH * p.depth)
    s = Slices(depth_block, max(_SLICE_BYTES // WIDTH, BLOCK) // itemsize, WIDTH * itemsize, turns)
    args = (arrays, panels, p, s, epilogue)
    return Launch(
        _streaming_kernel(tile, p.rows == 1),
        len(panels) // turns,
        *args,
        work=(p.rows // 8 + 1) * p.columns * p.depth,
    )
