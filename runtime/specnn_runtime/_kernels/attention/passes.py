"""Attention on arrays that have been checked. None of their axes is empty.

Every array has contiguous rows and any other forward strides: see `with_contiguous_rows`. The output's
leading axes are the batch. Each leading axis of an input divides the output's, and its entries are repeated
to fit, which covers both broadcasting and grouped heads.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels.attention.backward import Gradients, differentiate_panels
from specnn_runtime._kernels.attention.blocks import BY_BOTH, BY_KEY, BY_QUERY, NO_MASK, Attention, Matrices
from specnn_runtime._kernels.attention.forward import attend_panels
from specnn_runtime._kernels.attention.rows import attend_rows
from specnn_runtime._kernels.matrix.engine import engine_for
from specnn_runtime._kernels.matrix.multiply import blocks_of, even_block, is_spannable, span_of
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array, dense, empty, launch
from specnn_runtime._native.cpu import VECTOR_BYTES
from specnn_runtime._native.replay import Launch

# A block of scores and the panels around it stay close to the core.
_KEY_BLOCK = 128
# Backward splits a matrix's queries until it has this many items, but leaves each this many panels.
_ENOUGH_ITEMS, _FEWEST_PANELS = 8, 4
_FEW_QUERIES = 3
_LOWEST = {4: float(np.finfo(np.float32).min), 8: float(np.finfo(np.float64).min)}


class Weighting(NamedTuple):
    """How scores become weights."""

    scale: float
    causal: bool = False
    threshold: int = 0  # these three are dropout's, as in `Attention`
    kept_scale: float = 1.0
    seed: int = 0
    # A NaN among the last keys or values then goes unnoticed, if the mask hides them.
    skips_hidden: bool = False


def with_contiguous_rows(array: Array) -> Array:
    """Return the array as the passes can read it, which is without a copy for views that split heads."""
    # The tile needs its table of row offsets to increase, so rows that repeat are copied too.
    readable = array.strides[-1] == array.itemsize and array.strides[-2] > 0 and is_spannable(array)
    return array if readable else dense(array)


def additive_mask(mask: Array, keys: int, dtype: np.dtype[Any]) -> Array:
    """Return a mask as the passes take it: numbers to add, contiguous, and of size 1 along broadcast axes."""
    mask = np.atleast_2d(mask)
    if 0 in mask.strides:
        mask = mask[tuple(slice(None if stride else 1) for stride in mask.strides)]
    if mask.shape[-2:] == (1, 1):
        mask = np.repeat(mask, keys, -1)
    if mask.dtype == np.bool_:
        return dense(np.where(mask, dtype.type(0), dtype.type(-math.inf)))
    return dense(mask.astype(dtype, copy=False))


def prepare_attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    out: Array,
    weighting: Weighting,
    statistics: Array | None = None,
) -> Launch:
    """Return a call that attends into `out`. It reads the arrays when it runs, so it may be run again.

    `statistics`, a flat array of two values for each row of `out`, gets what `differentiate` needs.
    """
    engine, plan, *operands = _arguments(query, key, value, mask, out, weighting)
    items = len(operands[0].starts) * _panels(out)
    whole_vectors = plan.value_features * out.itemsize % VECTOR_BYTES == 0
    # Backward must find the very same scores again, so it needs the panels' order of summing.
    if plan.queries <= _FEW_QUERIES and whole_vectors and statistics is None and not weighting.threshold:
        rows = items * plan.queries
        return Launch(attend_rows, rows, plan, *operands, work=_work(plan, rows) // 2)
    kept = np.empty(0, out.dtype) if statistics is None else statistics
    return Launch(attend_panels, items, engine, plan, *operands, kept, work=_work(plan, items))


def differentiate(
    grad: Array,
    inputs: tuple[Array, Array, Array, Array | None],
    out: Array,
    weighting: Weighting,
    statistics: Array,
    targets: tuple[Array, Array, Array],
    mask_kind: int,
) -> Array:
    """Write the gradients of query, key and value into `targets`, which have the output's leading axes.

    Return the mask's, with those leading axes too, for a `mask_kind` of `BY_KEY` or `BY_BOTH`.
    """
    engine, plan, *operands = _arguments(*inputs, out, weighting)
    batch, count = out.shape[:-2], len(operands[0].starts)
    parts = max(1, min(_ENOUGH_ITEMS // count, _panels(out) // _FEWEST_PANELS))
    shares, share_batch = list(targets[1:]), batch
    if parts > 1:
        share_batch = (*batch, parts)
        shares = [empty(share_batch + share.shape[-2:], out.dtype) for share in shares]
    mask_rows = {BY_KEY: parts, BY_BOTH: plan.queries}.get(mask_kind, 0)
    grad_mask = empty((*batch, mask_rows, plan.keys), out.dtype)
    grad_mask.fill(0)
    key_share, value_share = (_matrices(share, share_batch) for share in shares)
    into = Gradients(_matrices(targets[0], batch), key_share, value_share, grad_mask.reshape(-1), mask_kind)
    args = (engine, plan, *operands, statistics, _matrices(grad, batch), into, parts)
    launch(differentiate_panels, count * parts, *args, work=2 * _work(plan, count * _panels(out)))
    if parts > 1:
        for share, target in zip(shares, targets[1:], strict=True):
            share.sum(-3, out=target)
    return grad_mask


def _panels(out: Array) -> int:
    return blocks_of(out.shape[-2], PANEL_VECTORS * VECTOR_BYTES // out.itemsize)


def _work(plan: Attention, panels: int) -> int:
    return panels * (plan.keys + 16) * (plan.features + plan.value_features) * min(8, 2 + plan.queries // 8)


def _arguments(
    query: Array, key: Array, value: Array, mask: Array | None, out: Array, weighting: Weighting
) -> tuple[Any, ...]:
    batch, keys = out.shape[:-2], key.shape[-2]
    scale, causal, threshold, kept_scale, seed, skips_hidden = weighting
    queries = _matrices(query, batch)
    if mask is None:
        kind, masks = NO_MASK, queries
    else:
        kind = BY_KEY if mask.shape[-2] == 1 else BY_QUERY if mask.shape[-1] == 1 else BY_BOTH
        masks = _matrices(mask, batch)
    sizes = (query.shape[-2], keys, query.shape[-1], value.shape[-1], even_block(keys, _KEY_BLOCK))
    plan = Attention(
        *sizes,
        kind,
        int(causal),
        int(skips_hidden),
        float(scale),
        _LOWEST[out.itemsize],
        threshold,
        kept_scale,
        seed,
    )
    key_and_value = _matrices(key, batch), _matrices(value, batch)
    return engine_for(out.dtype), plan, queries, *key_and_value, masks, _matrices(out, batch)


def _matrices(array: Array, batch: tuple[int, ...]) -> Matrices:
    starts, step, gapless = _layout(array.shape, array.strides, array.itemsize, batch)
    return Matrices(dense(array.ravel("K")) if gapless else span_of(array), starts, step)


@lru_cache(maxsize=512)
def _layout(
    shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int, batch: tuple[int, ...]
) -> tuple[Array, int, bool]:
    """Return where each matrix of the batch starts, the step between rows, and whether memory has no gaps."""
    starts = np.zeros(batch, np.int64)
    for axis in range(-1, 1 - len(shape), -1):
        entries = np.arange(batch[axis]) // (batch[axis] // shape[axis - 2])
        starts += (entries * (strides[axis - 2] // itemsize)).reshape(-1, *[1] * (-1 - axis))
    axes = sorted((stride, size) for stride, size in zip(strides, shape, strict=True) if size > 1)
    gapless = all(
        stride == itemsize * math.prod(n for _, n in axes[:i]) for i, (stride, _) in enumerate(axes)
    )
    return starts.reshape(-1), strides[-2] // itemsize, gapless
