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
from specnn_runtime._native import Array, helper, kernel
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

# Rows of values that stay in L1 while each group of their columns is summed.
_VALUE_BLOCK = 64
_ROWS_AHEAD, _LINE = 16, 64


@helper
def _score(query: Array, query_at: int, key: Array, at: int, features: int) -> float:
    whole, products = features - features % lanes(query), splat(query, 0)
    for column in range(0, whole, lanes(query)):
        products += load(query, query_at + column) * load(key, at + column)
    if whole < features:
        products += load(query, query_at + whole, features - whole) * load(key, at + whole, features - whole)
    return sum_lanes(products)


@helper
def _fetch(array: Array, at: int, count: int) -> None:
    for column in range(0, count, _LINE // array.itemsize):
        prefetch(array, at + column)


@helper
def _mix(weights: Array, values: Array, at: int, step: int, out: Array, out_at: int, features: int) -> None:
    """Add weighted rows to `out`, four vectors at a time, so that no sum waits on itself."""
    one, column = lanes(out), 0
    while column + 4 * one <= features:
        to = out_at + column
        a, b, c, d = load(out, to), load(out, to + one), load(out, to + 2 * one), load(out, to + 3 * one)
        for row in range(len(weights)):
            weight, place = broadcast(weights, row), at + row * step + column
            a, b = a + weight * load(values, place), b + weight * load(values, place + one)
            c, d = c + weight * load(values, place + 2 * one), d + weight * load(values, place + 3 * one)
        store(out, to, a), store(out, to + one, b), store(out, to + 2 * one, c), store(out, to + 3 * one, d)
        column += 4 * one
    for rest in range(column, features, one):
        a = load(out, out_at + rest)
        for row in range(len(weights)):
            a += broadcast(weights, row) * load(values, at + row * step + rest)
        store(out, out_at + rest, a)


@kernel
def attend_rows(
    start: int,
    stop: int,
    p: Attention,
    query: Matrices,
    key: Matrices,
    value: Matrices,
    mask: Matrices,
    out: Matrices,
) -> None:
    """There is no dropout, and values are a whole number of vectors wide."""
    like = out.data
    scores = scratch(like, p.keys + lanes(like))
    for item in range(start, stop):
        matrix, row = item // p.queries, item % p.queries
        keys, query_at = keys_to_read(p, mask, matrix, row, 1), query.starts[matrix] + row * query.step
        key_at, value_at = key.starts[matrix], value.starts[matrix]
        # A decoder's weights have driven the cache out to main memory since the last token.
        for index in range(-_ROWS_AHEAD, keys):
            if index + _ROWS_AHEAD < keys:
                _fetch(key.data, key_at + (index + _ROWS_AHEAD) * key.step, p.features)
            if index >= 0:
                if index < 2 * _VALUE_BLOCK:
                    _fetch(value.data, value_at + index * value.step, p.value_features)
                scores[index] = _score(query.data, query_at, key.data, key_at + index * key.step, p.features)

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
        for at in range(out_at, out_at + p.value_features, lanes(like)):
            store(like, at, splat(like, 0))
        for key0 in range(0, keys, _VALUE_BLOCK):
            weights, at = scores[key0 : min(key0 + _VALUE_BLOCK, keys)], value_at + key0 * value.step
            _mix(weights, value.data, at, value.step, like, out_at, p.value_features)
        total = splat(like, sum_lanes(totals))
        for at in range(out_at, out_at + p.value_features, lanes(like)):
            store(like, at, load(like, at) * where(total == 0, 0, 1 / total))
