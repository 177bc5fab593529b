"""Products of many rows, which sweep a block of weights in the L2 cache while the next is fetched."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.compact.integer_tiles import WidenedTile, widen_panel
from specnn_runtime._kernels.matrix.compact.primitives import bytes_of, primitives_of
from specnn_runtime._kernels.matrix.compact.storage import LINE, WIDTH
from specnn_runtime._kernels.matrix.compact.streaming import Arrays, Operands, runs_of_panels
from specnn_runtime._kernels.matrix.compact.tile import TILE_ROWS
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.multiply import CACHE_BYTES, blocks_of, even_block, rounds
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, Kernel, get_num_threads, helper, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import prefetch, scratch

_SWEEP_ROWS, _MOST_ROWS = 2 * TILE_ROWS, 256


class Blocks(NamedTuple):
    rows: int
    most_panels: int
    sweep_rows: int
    pace: int


@cache
def _sweeping_kernel(tile: type) -> Kernel:
    (sum_slice, _, deliver), widens = primitives_of(tile), tile is WidenedTile

    @helper
    def sweep_block(
        arrays: Arrays,
        scratches: tuple[Array, Array],
        runs: Array,
        item: int,
        p: Operands,
        b: Blocks,
        epilogue: Epilogue,
    ) -> None:
        (source, parts, bias, out), (totals, widened) = arrays, scratches
        row, run, following = item // len(runs) * b.rows, item % len(runs), (item + 1) % len(runs)
        weights, at, column, columns = bytes_of(parts, runs[run, 0]), runs[run, 1], runs[run, 2], runs[run, 3]
        stream, ahead, words = (
            bytes_of(parts, runs[following, 0]),
            runs[following, 1],
            bytes_of((widened,), 0),
        )
        panels, end, size = -(-columns // WIDTH), min(row + b.rows, p.rows), p.panel_bytes - p.header_bytes
        if widens:
            for n in range(panels):
                widen_panel(p.depth, (weights, at + n * p.panel_bytes, p.header_bytes), (words, 2 * n * size))
        while row < end:
            rows, to = min(b.sweep_rows, end - row), row * p.columns
            sizes = rows, p.depth, p.header_bytes, p.panel_bytes
            product, span = (
                (sizes, (source, row * p.pitch, p.pitch), (bias, bias.size), totals),
                (0, p.depth, 0),
            )
            for n in range(panels):
                panel = (
                    weights,
                    at + n * p.panel_bytes,
                    column + n * WIDTH,
                    min(WIDTH, columns - n * WIDTH),
                    0,
                )
                for index in range(rows):
                    for line in range(0, WIDTH, LINE // 4):
                        prefetch(out, to + index * p.columns + panel[2] + line)
                numbers = (
                    (words, 2 * n * size, 2 * size) if widens else (weights, panel[1] + p.header_bytes, size)
                )
                ahead = sum_slice(product, panel, span, (stream, ahead, b.pace), numbers)
                deliver(product, panel, (out, to, p.columns, epilogue.accumulates))
            activate(epilogue, out, to + column, p.columns, rows, columns, 0)
            row += rows

    @kernel
    def sweep_blocks(
        start: int, stop: int, arrays: Arrays, runs: Array, p: Operands, b: Blocks, epilogue: Epilogue
    ) -> None:
        """An item is a block of rows by one of the `runs` of panels."""
        totals = scratch(arrays[0], (b.sweep_rows + 1) * WIDTH)
        widened = scratch(arrays[1][0], 2 * b.most_panels * p.panel_bytes if widens else 0)
        mode = flush_subnormals(totals)
        for item in range(start, stop):
            sweep_block(arrays, (totals, widened), runs, item, p, b, epilogue)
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
    tile: type,
    arrays: Arrays,
    widths: tuple[int, ...],
    p: Operands,
    epilogue: Epilogue,
) -> Launch:
    runs, b = _blocks(widths, p, p.panel_bytes * (2 if tile is WidenedTile else 1), get_num_threads())
    args = (arrays, runs, p, b, epilogue)
    items = blocks_of(p.rows, b.rows) * len(runs)
    return Launch(_sweeping_kernel(tile), items, *args, work=p.rows * p.columns * p.depth // 8)
