"""One block of scores, as both directions compute it.

A block is held transposed: a row for each key, and a panel's width of queries across it. Each lane then
follows one query, so the softmax needs no sums across lanes, and keys and values are read where they lie.
Lanes past the last query hold leftovers, which never reach a result.
"""

import math
from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.panel import ABSENT, multiply_panel, panel_width
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lane_numbers, lanes, load, store, where

# What a mask varies with.
NO_MASK, BY_KEY, BY_QUERY, BY_BOTH = range(4)
# A score that is added to this or less is lost in the rounding.
DROWNING = -1e30


class Matrices(NamedTuple):
    """A batch of matrices with contiguous rows: element (b, i, j) is `data[starts[b] + i * step + j]`."""

    data: Array
    starts: Array
    step: int


class Attention(NamedTuple):
    queries: int
    keys: int
    features: int
    value_features: int
    key_block: int
    mask_kind: int
    causal: int
    skips_hidden: int  # whether to leave unread the last keys and values, where the mask hides them
    scale: float
    lowest: float  # the dtype's most negative finite number
    threshold: int  # a weight is dropped when its draw, out of 2**32, is below this
    kept_scale: float
    seed: int


@helper
def scale_panel(panel: Array, rows: int, count: int, factor: float) -> None:
    for row in range(0, rows * panel_width(panel), panel_width(panel)):
        for at in range(row, row + count, lanes(panel)):
            store(panel, at, load(panel, at) * factor)


@helper
def keys_to_read(p: Attention, mask: Matrices, matrix: int, query0: int, count: int) -> int:
    """Return how many keys some of these queries attend to. A cache is hidden beyond its filled part."""
    keys, needed = visible_keys(p, query0 + count), 0
    if not p.skips_hidden or p.mask_kind == NO_MASK or p.mask_kind == BY_QUERY:
        return keys
    for query in range(query0, query0 + count):
        row = mask.starts[matrix] + (query * mask.step if p.mask_kind == BY_BOTH else 0)
        last = visible_keys(p, query + 1)
        while last and mask.data[row + last - 1] <= DROWNING:
            last -= 1
        # With all of them hidden, it is the mask's own values that weigh the keys.
        needed = max(needed, last or keys)
        if p.mask_kind == BY_KEY and not p.causal:
            break
    return needed


@helper
def read_panel(
    engine: Engine, source: Matrices, matrix: int, query0: int, count: int, features: int, panel: Array
) -> None:
    """Copy `count` rows of a matrix into the columns of a panel."""
    at = source.starts[matrix] + query0 * source.step
    transpose_rows(engine, source.data, at, source.step, panel, 0, panel_width(panel), count, features)


@helper
def write_panel(
    engine: Engine, target: Matrices, matrix: int, query0: int, count: int, features: int, panel: Array
) -> None:
    """The inverse of `read_panel`."""
    at = target.starts[matrix] + query0 * target.step
    transpose_rows(engine, panel, 0, panel_width(panel), target.data, at, target.step, features, count)


@helper
def visible_keys(p: Attention, query_stop: int) -> int:
    return query_stop if p.causal and query_stop < p.keys else p.keys


@helper
def score_block(
    engine: Engine,
    p: Attention,
    place: tuple[int, int, int, int, int],
    key: Matrices,
    mask: Matrices,
    query_panel: Array,
    tables: tuple[Array, Array],
    scores: Array,
) -> None:
    """Fill `scores` with `key @ query_panel` plus the mask. `tables` step by 1 and by a panel's width."""
    matrix, query0, count, key0, rows = place
    width = panel_width(scores)
    addend, addend_at, addend_step, bias_at = scores, ABSENT, width, ABSENT
    if p.mask_kind == BY_KEY:
        bias_at = mask.starts[matrix] + key0
    elif p.mask_kind == BY_QUERY:
        addend, addend_at, addend_step = mask.data, mask.starts[matrix] + query0, 0
    elif p.mask_kind == BY_BOTH:
        at = mask.starts[matrix] + query0 * mask.step + key0
        transpose_rows(engine, mask.data, at, mask.step, scores, 0, width, count, rows)
        addend_at = 0
    multiply_panel(
        engine,
        (rows, count, p.features),
        (key.data, key.starts[matrix] + key0 * key.step, key.step, tables[0]),
        (query_panel, 0, tables[1], width),
        (scores, 0, width),
        (addend, addend_at, addend_step),
        (mask.data, bias_at),
    )
    if p.causal:
        for row in range(rows):
            hidden = key0 + row - query0
            for column in range(0, hidden, lanes(scores)):
                at = row * width + column
                store(scores, at, where(lane_numbers(scores) < hidden - column, -math.inf, load(scores, at)))
