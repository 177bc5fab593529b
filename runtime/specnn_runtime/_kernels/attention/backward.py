"""The backward pass, which computes each block of weights again instead of keeping them.

An item is every `parts`-th panel of one matrix's queries, and it owns its gradients of keys and values.
"""

from typing import NamedTuple

from specnn_runtime._kernels.attention.blocks import (
    BY_BOTH,
    BY_KEY,
    Attention,
    Matrices,
    read_panel,
    scale_panel,
    score_block,
    visible_keys,
    write_panel,
)
from specnn_runtime._kernels.dropout import random_bits, random_key
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, next_panel, panel_width
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import exp, lanes, load, scratch, splat, store, sum_lanes, where


class Gradients(NamedTuple):
    """`query` and a mask `BY_BOTH` have a matrix for each of the batch; the others one for each item."""

    query: Matrices
    key: Matrices
    value: Matrices
    mask: Array  # starts as zeros
    mask_kind: int


@helper
def _copy_rows(source: Matrices, at: int, count: int, features: int, factor: float, rows: Array) -> None:
    """Copy scaled rows, each padded to whole vectors, as the right operand of a product must be."""
    to = 0
    for row in range(count):
        for column in range(0, features, lanes(rows)):
            store(rows, to, load(source.data, at + row * source.step + column, features - column) * factor)
            to += lanes(rows)


@helper
def _clear(target: Matrices, item: int, rows: range, features: int) -> None:
    for row in rows:
        at = target.starts[item] + row * target.step
        for column in range(0, features, lanes(target.data)):
            store(target.data, at + column, splat(target.data, 0), features - column)


@helper
def _gather_into_keys(
    engine: Engine,
    size: tuple[int, int, int],
    block: Array,
    by_one: Array,
    right: tuple[Array, Array],
    target: Matrices,
    at: int,
    adds: bool,
) -> None:
    """Write `block @ right`, a sum over the panel's queries, to the rows of `target`, or add it to them."""
    rows, features, count = size
    column = 0
    while column < features:
        columns = next_panel(block, features - column)
        multiply_panel(
            engine,
            (rows, columns, count),
            (block, 0, panel_width(block), by_one),
            (right[0], column, right[1]),
            (target.data, at + column, target.step),
            (target.data, at + column if adds else ABSENT, target.step),
        )
        column += columns


@kernel
def differentiate_panels(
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
    grad: Matrices,
    into: Gradients,
    parts: int,
) -> None:
    like = out.data
    width, widest = panel_width(like), max(p.features, p.value_features)
    pitch, value_pitch = -(-p.features & -lanes(like)), -(-p.value_features & -lanes(like))
    query_panel, grad_panel = scratch(like, p.features * width), scratch(like, p.value_features * width)
    query_rows, grad_rows = scratch(like, width * pitch), scratch(like, width * value_pitch)
    weights, slopes = scratch(like, p.key_block * width), scratch(like, p.key_block * width)
    result, per_query = scratch(like, widest * width), scratch(like, 3 * width)
    by_one, by_width = multiples(1, max(widest, width)), multiples(width, max(widest, p.key_block))
    by_key = multiples(key.step, p.key_block)
    by_pitch, by_value_pitch = multiples(pitch, width), multiples(value_pitch, width)
    mode = flush_subnormals(like)
    for item in range(start, stop):
        matrix, first_query = item // parts, item % parts * width
        unseen = range(visible_keys(p, min(first_query + width, p.queries)), p.keys)
        _clear(into.key, item, unseen, p.features)
        _clear(into.value, item, unseen, p.value_features)
        for query0 in range(first_query, p.queries, parts * width):
            count, adds = min(width, p.queries - query0), query0 > first_query
            read_panel(engine, query, matrix, query0, count, p.features, query_panel)
            scale_panel(query_panel, p.features, count, p.scale)
            _copy_rows(
                query, query.starts[matrix] + query0 * query.step, count, p.features, p.scale, query_rows
            )
            read_panel(engine, grad, matrix, query0, count, p.value_features, grad_panel)
            _copy_rows(
                grad, grad.starts[matrix] + query0 * grad.step, count, p.value_features, 1.0, grad_rows
            )
            read_panel(engine, out, matrix, query0, count, p.value_features, result)
            for column in range(0, count, lanes(like)):
                mean_slope = splat(like, 0)
                for at in range(column, p.value_features * width, width):
                    mean_slope += load(result, at) * load(grad_panel, at)
                at = 2 * matrix * p.queries + query0 + column
                store(per_query, column, load(statistics, at, count - column))
                store(per_query, width + column, load(statistics, at + p.queries, count - column))
                store(per_query, 2 * width + column, mean_slope)

            keys = visible_keys(p, query0 + count)
            for key0 in range(0, keys, p.key_block):
                rows = min(p.key_block, keys - key0)
                place = (matrix, query0, count, key0, rows)
                score_block(engine, p, place, key, mask, query_panel, (by_one, by_width), weights)
                multiply_panel(
                    engine,
                    (rows, count, p.value_features),
                    (value.data, value.starts[matrix] + key0 * value.step, value.step, by_one),
                    (grad_panel, 0, by_width),
                    (slopes, 0, width),
                )
                for row in range(rows):
                    stream = random_key(p.seed, matrix * p.keys + key0 + row)
                    for column in range(0, count, lanes(like)):
                        at = row * width + column
                        weight = exp(load(weights, at) - load(per_query, column)) * load(
                            per_query, width + column
                        )
                        used = weight
                        if p.threshold:
                            kept = random_bits(like, stream, query0 + column) >= p.threshold
                            used = where(kept, weight * p.kept_scale, 0)
                        store(weights, at, used)
                        store(
                            slopes, at, used * load(slopes, at) - weight * load(per_query, 2 * width + column)
                        )

                size, at = (rows, p.value_features, count), into.value.starts[item] + key0 * into.value.step
                _gather_into_keys(
                    engine, size, weights, by_one, (grad_rows, by_value_pitch), into.value, at, adds
                )
                size, at = (rows, p.features, count), into.key.starts[item] + key0 * into.key.step
                _gather_into_keys(engine, size, slopes, by_one, (query_rows, by_pitch), into.key, at, adds)
                multiply_panel(
                    engine,
                    (p.features, count, rows),
                    (key.data, key.starts[matrix] + key0 * key.step, 1, by_key),
                    (slopes, 0, by_width),
                    (result, 0, width),
                    (result, 0 if key0 else ABSENT, width),
                )
                if into.mask_kind == BY_BOTH:
                    at = (matrix * p.queries + query0) * p.keys + key0
                    transpose_rows(engine, slopes, 0, width, into.mask, at, p.keys, rows, count)
                for row in range(rows if into.mask_kind == BY_KEY else 0):
                    total = splat(like, 0)
                    for column in range(0, count, lanes(like)):
                        total += load(slopes, row * width + column, count - column)
                    into.mask[item * p.keys + key0 + row] += sum_lanes(total)
            scale_panel(result, p.features, count, p.scale)
            write_panel(engine, into.query, matrix, query0, count, p.features, result)
    restore_subnormals(mode)
