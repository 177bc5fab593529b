"""The forward pass for a few queries, as in decoding, where a panel's lanes would be nearly all idle.

An item is one query. The lanes run along the features instead, and keys and values stream through once.
"""

import math

from specnn_runtime._kernels.attention.blocks import (
    BY_KEY,
    BY_QUERY,
    NO_MASK,
    Attention,
    Matrices,
    keys_to_read,
)
from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, panel_width
from specnn_runtime._native import kernel
from specnn_runtime._native.vector import (
    broadcast,
    exp,
    first,
    lanes,
    load,
    max_lanes,
    maximum,
    prefetch,
    scratch,
    splat,
    store,
    sum_lanes,
    where,
)

# Rows of values that stay in L1 while each panel of their columns is summed.
_VALUE_BLOCK = 32
_ROWS_AHEAD = 8


@kernel
def attend_rows(
    start: int,
    stop: int,
    engine: Engine,
    p: Attention,
    query: Matrices,
    key: Matrices,
    value: Matrices,
    mask: Matrices,
    out: Matrices,
) -> None:
    """There is no dropout, and values are a whole number of vectors wide."""
    like, width = out.data, panel_width(out.data)
    scores = scratch(like, p.keys + lanes(like))
    by_one, by_value = multiples(1, _VALUE_BLOCK), multiples(value.step, _VALUE_BLOCK)
    for item in range(start, stop):
        matrix, row = item // p.queries, item % p.queries
        keys, query_at = keys_to_read(p, mask, matrix, row, 1), query.starts[matrix] + row * query.step
        for index in range(keys):
            at, products = key.starts[matrix] + index * key.step, splat(like, 0)
            for column in range(0, p.features, lanes(like)):
                count = p.features - column
                prefetch(key.data, at + _ROWS_AHEAD * key.step + column)
                products += load(query.data, query_at + column, count) * load(key.data, at + column, count)
            store(scores, index, splat(like, sum_lanes(products)), 1)

        mask_at = mask.starts[matrix] + (row * mask.step if p.mask_kind != BY_KEY else 0)
        peaks = splat(like, p.lowest)
        for at in range(0, keys, lanes(like)):
            score = load(scores, at) * p.scale
            if p.mask_kind == BY_QUERY:
                score += broadcast(mask.data, mask_at)
            elif p.mask_kind != NO_MASK:
                score += load(mask.data, mask_at + at, keys - at)
            score = where(first(like, keys - at), score, -math.inf)
            store(scores, at, score)
            peaks = maximum(peaks, score)
        peak, totals = max_lanes(peaks), splat(like, 0)
        for at in range(0, keys, lanes(like)):
            weight = exp(load(scores, at) - peak)
            store(scores, at, weight)
            totals += weight

        out_at = out.starts[matrix] + row * out.step
        for key0 in range(0, keys, _VALUE_BLOCK):
            for column in range(0, p.value_features, width):
                multiply_panel(
                    engine,
                    (1, min(width, p.value_features - column), min(_VALUE_BLOCK, keys - key0)),
                    (scores, key0, 0, by_one),
                    (value.data, value.starts[matrix] + key0 * value.step + column, by_value),
                    (like, out_at + column, 0),
                    (like, out_at + column if key0 else ABSENT, 0),
                )
        total = splat(like, sum_lanes(totals))
        for at in range(out_at, out_at + p.value_features, lanes(like)):
            store(like, at, load(like, at) * where(total == 0, 0, 1 / total))
