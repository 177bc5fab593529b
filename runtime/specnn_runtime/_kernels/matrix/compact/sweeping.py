"""Products of many rows, which sweep a block of weights in the L2 cache while the next is fetched."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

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
# The cache lines that a panel's results take in each row.
_LINES = blocks_of(4 * WIDTH, LINE)


class Blocks(NamedTuple):
    rows: int
    most_panels: int
    sweep_rows: int
    pace: int


@helper
def _panel(parts: tuple[Array, ...], runs: Array, run: int, index: int, panel_bytes: int) -> tuple[Any, ...]:
    weights, at, done = bytes_of(parts, runs[run, 0]), runs[run, 1] + index * panel_bytes, index * WIDTH
    return weights, at, runs[run, 2] + done, min(WIDTH, runs[run, 3] - done), 0


@helper
def _keep(product: Any, panel: Any, numbers: Any) -> None:
    """Takes the place of `widen` for a tile that reads the weights as they are."""


@cache
def _sweeping_kernel(tile: type, wide_tile: type | None) -> Kernel:
    (sum_slice, _, _, deliver), widens = primitives_of(wide_tile or tile), wide_tile is not None
    widen = primitives_of(tile).widen if widens else _keep

    @helper
    def sweep_block(
        arrays: Arrays,
        totals: Array,
        widened: Array,
        runs: Array,
        item: int,
        p: Operands,
        b: Blocks,
        epilogue: Epilogue,
    ) -> None:
        (source, parts, bias, out), size = arrays, p.panel_bytes - p.header_bytes
        row, run = item // len(runs) * b.rows, item % len(runs)
        end, panels = min(row + b.rows, p.rows), -(-runs[run, 3] // WIDTH)
        stream, ahead, _, _, _ = _panel(parts, runs, (run + 1) % len(runs), 0, 0)
        wide, is_first = bytes_of((widened,), 0), True
        while row < end:
            rows, to = min(b.sweep_rows, end - row), row * p.columns
            sizes = rows, p.depth, p.header_bytes, p.panel_bytes
            product = sizes, (source, row * p.pitch, p.pitch), (bias, bias.size), totals
            for index in range(panels):
                panel = _panel(parts, runs, run, index, p.panel_bytes)
                for line in range(rows * _LINES):
                    prefetch(out, to + line // _LINES * p.columns + panel[2] + line % _LINES * LINE // 4)
                numbers = (
                    (wide, 2 * index * size, 2 * size)
                    if widens
                    else (panel[0], panel[1] + p.header_bytes, size)
                )
                if is_first:
                    widen(product, panel, numbers)
                ahead = sum_slice(product, panel, (0, p.depth, 0), (stream, ahead, b.pace), numbers)
                deliver(product, panel, (out, to, p.columns, epilogue.accumulates))
            activate(epilogue, out, to + runs[run, 2], p.columns, rows, runs[run, 3], 0)
            row, is_first = row + rows, False

    @kernel
    def sweep_blocks(
        start: int, stop: int, arrays: Arrays, runs: Array, p: Operands, b: Blocks, epilogue: Epilogue
    ) -> None:
        """An item is a block of rows by one of the `runs` of panels."""
        totals = scratch(arrays[0], (b.sweep_rows + 1) * WIDTH)
        widened = scratch(arrays[1][0], 2 * b.most_panels * p.panel_bytes if widens else 0)
        mode = flush_subnormals(totals)
        for item in range(start, stop):
            sweep_block(arrays, totals, widened, runs, item, p, b, epilogue)
        restore_subnormals(mode)

    return sweep_blocks


@lru_cache(maxsize=1024)
def _blocks(widths: tuple[int, ...], p: Operands, growth: int, threads: int) -> tuple[Array, Blocks]:
    down = 1 if p.rows <= _MOST_ROWS else blocks_of(p.rows, _MOST_ROWS * threads) * threads
    rows, counts = blocks_of(p.rows, down * TILE_ROWS) * TILE_ROWS, [blocks_of(n, WIDTH) for n in widths]

    def cost(panels: int) -> float:
        items = blocks_of(p.rows, rows) * sum(blocks_of(count, panels) for count in counts)
        # Each block reads the left rows and calls the epilogue, which costs about a sixth of a panel.
        return rounds(items, threads) * (even_block(max(counts), panels) + 1 / 6)

    most = min(range(1, 1 + max(1, min(CACHE_BYTES // (growth * p.panel_bytes), max(counts)))), key=cost)
    runs = runs_of_panels(widths, p.panel_bytes, [even_block(count, most) for count in counts])
    pace = blocks_of(LINE * p.panel_bytes, growth * (p.panel_bytes - p.header_bytes) * rows // TILE_ROWS)
    return np.array(runs, np.int64), Blocks(rows, most, _SWEEP_ROWS, pace)


def sweeping_launch(
    tile: type,
    wide_tile: type | None,
    arrays: Arrays,
    widths: tuple[int, ...],
    p: Operands,
    epilogue: Epilogue,
) -> Launch:
    """With a `wide_tile`, `tile` only widens each block for it."""
    runs, b = _blocks(widths, p, 2 if wide_tile else 1, get_num_threads())
    items, work = blocks_of(p.rows, b.rows) * len(runs), p.rows * p.columns * p.depth // 8
    return Launch(_sweeping_kernel(tile, wide_tile), items, arrays, runs, p, b, epilogue, work=work)
