"""Products of many rows, which sweep a block of weights in the L2 cache while the next is fetched."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.compact.integer_tiles import WidenedTile, widen_panel
from specnn_runtime._kernels.matrix.compact.storage import LINE, WIDTH
from specnn_runtime._kernels.matrix.compact.streaming import Operands, runs_of_panels, side_by_side
from specnn_runtime._kernels.matrix.compact.tile import TILE_ROWS, Tile, primitives_of
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.multiply import CACHE_BYTES, blocks_of, even_block, rounds
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, get_num_threads, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import prefetch, scratch

_SWEEP_ROWS, _MOST_ROWS = 2 * TILE_ROWS, 256


class Blocks(NamedTuple):
    rows: int
    most_panels: int
    sweep_rows: int
    pace: int


@cache
def _sweeping_kernel(tile: type[Tile]) -> Kernel:
    (sum_slice, deliver), widens = primitives_of(tile), tile is WidenedTile

    @kernel
    def sweep_blocks(
        start: int,
        stop: int,
        source: Array,
        parts: tuple[Array, ...],
        bias: Array,
        out: Array,
        runs: Array,
        p: Operands,
        b: Blocks,
        epilogue: Epilogue,
    ) -> None:
        """An item is a block of rows by one of the `runs` of panels."""
        size = (p.panel_bytes - p.header_bytes) * (2 if widens else 1)
        words = scratch(parts[0], b.most_panels * size) if widens else parts[0]
        totals, mode = scratch(out, (b.sweep_rows + 1) * WIDTH), flush_subnormals(out)
        for item in range(start, stop):
            row0, run, following = item // len(runs) * b.rows, item % len(runs), (item + 1) % len(runs)
            weights, at, column, columns = parts[runs[run, 0]], runs[run, 1], runs[run, 2], runs[run, 3]
            stream, ahead, panels = parts[runs[following, 0]], runs[following, 1], -(-columns // WIDTH)
            if widens:
                for n in range(panels):
                    widen_panel(p.depth, (weights, at + n * p.panel_bytes, p.header_bytes), (words, n * size))
            for row in range(row0, min(row0 + b.rows, p.rows), b.sweep_rows):
                rows, to = min(b.sweep_rows, row0 + b.rows - row, p.rows - row), row * p.columns + column
                for n in range(panels):
                    header, done = at + n * p.panel_bytes, n * WIDTH
                    for index in range(rows):
                        for line in range(0, WIDTH, LINE // 4):
                            prefetch(out, to + index * p.columns + done + line)
                    panel = (
                        (rows, min(WIDTH, columns - done), p.depth),
                        (source, row * p.pitch, p.pitch),
                        (weights, header, p.header_bytes),
                        (bias, column + done, bias.size),
                        (totals, 0),
                    )
                    numbers = (words, n * size, size) if widens else (weights, header + p.header_bytes, size)
                    ahead = sum_slice(*panel, (0, p.depth, 0), numbers, (stream, ahead, b.pace))
                    deliver(*panel, (out, to + done, p.columns, epilogue.accumulates))
                activate(epilogue, out, to, p.columns, rows, columns, 0)
        restore_subnormals(mode)

    return sweep_blocks


@lru_cache(maxsize=1024)
def _blocks(widths: tuple[int, ...], p: Operands, cached_bytes: int, threads: int) -> tuple[Array, Blocks]:
    down = 1 if p.rows <= _MOST_ROWS else blocks_of(p.rows, _MOST_ROWS * threads) * threads
    rows, counts = blocks_of(p.rows, down * TILE_ROWS) * TILE_ROWS, [blocks_of(n, WIDTH) for n in widths]

    def cost(panels: int) -> float:
        items = blocks_of(p.rows, rows) * sum(blocks_of(count, panels) for count in counts)
        # Each block reads the left rows and calls the epilogue, which costs about a sixth of a panel.
        return rounds(items, threads) * (even_block(max(counts), panels) + 1 / 6)

    most = min(range(1, 1 + max(1, min(CACHE_BYTES // cached_bytes, max(counts)))), key=cost)
    runs = runs_of_panels(widths, p.panel_bytes, [even_block(count, most) for count in counts])
    pace = blocks_of(LINE * p.panel_bytes, (p.panel_bytes - p.header_bytes) * rows // TILE_ROWS)
    return np.array(runs, np.int64), Blocks(rows, most, _SWEEP_ROWS, pace)


def sweeping_launch(
    tile: type[Tile],
    arrays: tuple[Array, Sequence[Array], Array, Array],
    widths: tuple[int, ...],
    p: Operands,
    epilogue: Epilogue,
) -> Launch:
    """The arrays are those of `streaming_launch`."""
    left, parts, bias, out = arrays
    runs, b = _blocks(widths, p, p.panel_bytes * (2 if tile is WidenedTile else 1), get_num_threads())
    args = (left, side_by_side(parts), bias, out, runs, p, b, epilogue)
    items = blocks_of(p.rows, b.rows) * len(runs)
    return Launch(_sweeping_kernel(tile), items, *args, work=out.size * p.depth // 8)
