"""The forward pass. An item is one panel of queries, which meets the keys a cache-sized block at a time."""

from specnn_runtime._kernels.attention.blocks import (
    Attention,
    Matrices,
    keys_to_read,
    read_panel,
    scale_panel,
    score_block,
    write_panel,
)
from specnn_runtime._kernels.dropout import random_bits, random_key
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, exp, lanes, load, scratch, splat, store, where

_WORTH_TURNING = 3


@helper
def _larger(new: Vector, old: Vector) -> Vector:
    """One instruction. It may lose a NaN, which reaches the result through the sum instead."""
    return where(new > old, new, old)


@helper
def _exponentiate(scores: Array, column: int, rows: int, peak: Vector) -> tuple[Vector, Vector]:
    """Replace a column of vectors by `exp(score - peak)`, raising `peak` first. Return it, and their sum."""
    width = panel_width(scores)
    last = column + (rows - 1) * width
    for at in range(column, last + 1, 4 * width):
        # Four rows at a time, so that the loop does not wait on `peak` for each.
        low = _larger(load(scores, at), load(scores, min(at + width, last)))
        high = _larger(load(scores, min(at + 2 * width, last)), load(scores, min(at + 3 * width, last)))
        peak = _larger(_larger(low, high), peak)
    total = splat(scores, 0)
    for at in range(column, last + 1, width):
        weight = exp(load(scores, at) - peak)
        store(scores, at, weight)
        total += weight
    return peak, total


@helper
def _scale_column(panel: Array, column: int, rows: int, factor: Vector) -> None:
    for at in range(column, rows * panel_width(panel), panel_width(panel)):
        store(panel, at, load(panel, at) * factor)


@kernel
def attend_panels(
    start: int,
    stop: int,
    engine: Engine,
    p: Attention,
    query: Matrices,
    key: Matrices,
    value: Matrices,
    mask: Matrices,
    out: Matrices,
    statistics: Array,
) -> None:
    """`statistics` is empty, or gets for each matrix the queries' peaks and then their inverse sums.

    The two stay apart because their log-sum-exp would round the sum away beside a peak of -3e38.
    """
    like = out.data
    width = panel_width(like)
    panels = -(-p.queries // width)
    query_panel, scores = scratch(like, p.features * width), scratch(like, p.key_block * width)
    mixed, peaks, totals = scratch(like, p.value_features * width), scratch(like, width), scratch(like, width)
    by_one, by_width = (
        multiples(1, max(p.features, p.key_block)),
        multiples(width, max(p.features, p.key_block)),
    )
    by_value = multiples(value.step, p.key_block)
    # Values that several panels read are turned first: rows of a wide array would crowd a few cache sets.
    pitch, turned_matrix = (-(-p.keys // 16) | 1) * 16, -1
    turned = scratch(like, p.value_features * pitch if min(panels, stop - start) >= _WORTH_TURNING else 0)
    mode = flush_subnormals(like)
    for item in range(start, stop):
        matrix, turn = item // panels, item % panels
        # Long and short causal panels alternate, so that any run of items is a fair share.
        query0 = (panels - 1 - turn // 2 if turn & 1 else turn // 2) * width
        count = min(width, p.queries - query0)
        if matrix != turned_matrix and min(panels - turn, stop - item) >= _WORTH_TURNING:
            turned_matrix, at = matrix, value.starts[matrix]
            transpose_rows(engine, value.data, at, value.step, turned, 0, pitch, p.keys, p.value_features)
        read_panel(engine, query, matrix, query0, count, p.features, query_panel)
        scale_panel(query_panel, p.features, count, p.scale)
        for column in range(0, count, lanes(like)):
            # A finite start, so that a query that sees only -inf gets weights of 0 and not NaN.
            store(peaks, column, splat(like, p.lowest))
            store(totals, column, splat(like, 0))
        keys = keys_to_read(p, mask, matrix, query0, count)
        for key0 in range(0, keys, p.key_block):
            rows = min(p.key_block, keys - key0)
            place = (matrix, query0, count, key0, rows)
            score_block(engine, p, place, key, mask, query_panel, (by_one, by_width), scores)
            for column in range(0, count, lanes(like)):
                peak, total = _exponentiate(scores, column, rows, load(peaks, column))
                if key0:
                    decay = exp(load(peaks, column) - peak)
                    total += load(totals, column) * decay
                    _scale_column(mixed, column, p.value_features, decay)
                store(peaks, column, peak)
                store(totals, column, total)
            for row in range(rows if p.threshold else 0):
                stream = random_key(p.seed, matrix * p.keys + key0 + row)
                for column in range(0, count, lanes(like)):
                    kept = random_bits(like, stream, query0 + column) >= p.threshold
                    store(scores, row * width + column, where(kept, load(scores, row * width + column), 0))
            multiply_panel(
                engine,
                (p.value_features, count, rows),
                (turned, key0, pitch, by_one)
                if matrix == turned_matrix
                else (value.data, value.starts[matrix] + key0 * value.step, 1, by_value),
                (scores, 0, by_width, width),
                (mixed, 0, width),
                (mixed, 0 if key0 else ABSENT, width),
            )
        for column in range(0, count, lanes(like)):
            total = load(totals, column)
            inverse = where(total == 0, 0, 1 / total)
            _scale_column(mixed, column, p.value_features, inverse * p.kept_scale)
            if statistics.size:
                at = 2 * matrix * p.queries + query0 + column
                store(statistics, at, load(peaks, column), count - column)
                store(statistics, at + p.queries, inverse, count - column)
        write_panel(engine, out, matrix, query0, count, p.value_features, mixed)
    restore_subnormals(mode)
