"""Scaled dot-product attention, on separate heads and on the packed projections of a multi-head layer."""

import math
from functools import lru_cache

import numpy as np

from specnn_runtime._kernels.attention.blocks import BY_BOTH, BY_KEY, NO_MASK
from specnn_runtime._kernels.attention.passes import (
    Weighting,
    additive_mask,
    differentiate,
    prepare_attention,
    with_contiguous_rows,
)
from specnn_runtime._native import Array, empty
from specnn_runtime._operators.arguments import number
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.dropout import outcomes_of
from specnn_runtime._operators.matmul import require_one_dtype

_NAME = "scaled_dot_product_attention"
Shape = tuple[int, ...]


@lru_cache(maxsize=512)
def _output_shape(query: Shape, key: Shape, value: Shape, mask: Shape | None, grouped: bool) -> Shape:
    given = f"query {query}, key {key} and value {value}"
    fewest = min(len(query), len(key), len(value))
    if fewest < 2 + grouped:
        error = RuntimeError if fewest < 2 else IndexError
        raise error(f"{_NAME}: expected at least {2 + grouped} axes in each of {given}")
    if query[-1] != key[-1] or key[-2] != value[-2]:
        raise RuntimeError(f"{_NAME}: expected shapes (*, L, E), (*, S, E) and (*, S, Ev), got {given}")
    batches = [query[:-2], key[:-2], value[:-2]]
    if grouped:
        if any(heads != query[-3] and (not heads or query[-3] % heads) for heads in (key[-3], value[-3])):
            raise RuntimeError(f"{_NAME}: the heads of key and value must divide the query's, got {given}")
        batches = [(*batch[:-1], query[-3]) for batch in batches]
    try:
        batch = np.broadcast_shapes(*batches)
    except ValueError:
        raise RuntimeError(f"{_NAME}: expected leading axes that broadcast, got {given}") from None
    scores = (*batch, query[-2], key[-2])
    if mask is not None and (
        len(mask) > len(scores)
        or any(m not in (1, s) for m, s in zip(mask[::-1], scores[::-1], strict=False))
    ):
        raise RuntimeError(f"{_NAME}: expected an attn_mask that broadcasts to {scores}, got {mask}")
    return (*batch, query[-2], value[-1])


def _checked_shape(query: Array, key: Array, value: Array, mask: Array | None, grouped: bool) -> Shape:
    if not query.dtype == key.dtype == value.dtype:
        require_one_dtype(_NAME, query=query, key=key, value=value)
    if query.dtype.char not in "fd":
        raise RuntimeError(f"{_NAME}: expected float32 or float64 tensors, got {query.dtype}")
    if mask is not None and mask.dtype.char not in ("?", "f", query.dtype.char):
        raise RuntimeError(f"{_NAME}: expected an attn_mask of bool or {query.dtype}, got {mask.dtype}")
    return _output_shape(query.shape, key.shape, value.shape, None if mask is None else mask.shape, grouped)


def _weighting(
    features: int, scale: float | None, is_causal: bool, dropout_p: float, seed: Array | None
) -> Weighting:
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"{_NAME}: expected dropout_p between 0 and 1, got {dropout_p}")
    scale = 1 / math.sqrt(features or 1) if scale is None else number(_NAME, "scale", scale)
    if seed is None:
        return Weighting(scale, bool(is_causal))
    outcomes = outcomes_of(float(dropout_p), alpha=False)
    return Weighting(scale, bool(is_causal), outcomes.threshold, outcomes.scale, int(seed))


def _readable(
    query: Array, key: Array, value: Array, mask: Array | None
) -> tuple[Array, Array, Array, Array | None]:
    if query.shape[-1] == 0:
        query, key = (np.zeros((*side.shape[:-1], 1), side.dtype) for side in (query, key))
    mask = None if mask is None else additive_mask(mask, key.shape[-2], query.dtype)
    return with_contiguous_rows(query), with_contiguous_rows(key), with_contiguous_rows(value), mask


def _attend(
    inputs: tuple[Array, Array, Array, Array | None], out: Array, weighting: Weighting, recording: bool
) -> Array | None:
    """Fill `out`, and return what backward needs, if it may run and has anything to compute."""
    if out.size == 0 or inputs[1].shape[-2] == 0:
        out[...] = 0
        return None
    statistics = np.empty(2 * out.size // out.shape[-1], out.dtype) if recording else None
    prepare_attention(*_readable(*inputs), out, weighting, statistics)()
    return statistics


def _differentiate(
    grad: Array,
    inputs: tuple[Array, Array, Array, Array | None],
    out: Array,
    weighting: Weighting,
    statistics: Array | None,
    targets: tuple[Array, Array, Array],
    needs_mask: bool,
) -> Array | None:
    """Fill `targets`, and return the mask's gradient if it is needed."""
    mask, kind = inputs[3], NO_MASK
    # A mask that is the same for every key changes no weight, so its gradient is zero.
    if needs_mask and mask is not None and statistics is not None and mask.shape[-1:] not in ((), (1,)):
        kind = BY_KEY if mask.shape[-2:-1] in ((), (1,)) else BY_BOTH
    if statistics is None:
        for target in targets:
            target[...] = 0
    else:
        if inputs[0].shape[-1] == 0:
            query, key = (empty((*target.shape[:-1], 1), out.dtype) for target in targets[:2])
            targets = query, key, targets[2]
        grad = with_contiguous_rows(grad)
        grad_mask = differentiate(grad, _readable(*inputs), out, weighting, statistics, targets, kind)
        if kind != NO_MASK:
            return grad_mask.sum(-2, keepdims=True) if kind == BY_KEY else grad_mask
    return np.zeros_like(mask) if needs_mask else None


def _empty_heads(shape: Shape, like: Array, heads_last: bool) -> Array:
    """Return an array of shape (*, heads, L, E), laid out as (*, L, heads, E) if `heads_last`."""
    if not heads_last:
        return empty(shape, like.dtype)
    return empty((*shape[:-3], shape[-2], shape[-3], shape[-1]), like.dtype).swapaxes(-2, -3)


def has_heads_last(array: Array) -> bool:
    """Whether this is a view that splits heads out of the last axis and moves them before the sequence."""
    return array.ndim == 4 and 0 < array.strides[1] < array.strides[2]


@operator()
def draw_seed(*, seed: int) -> Array:
    """The seed is an input of attention, so that attention without dropout draws no random numbers."""
    return np.array(seed)


@operator(extras=("statistics",), strided=True)
def attention(
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    dropout_seed: Array | None,
    *,
    scale: float | None,
    is_causal: bool,
    enable_gqa: bool,
    heads_last: bool,
    dropout_p: float,
    recording: bool,
) -> tuple[Array, Array | None]:
    """With `heads_last`, the result's axes are (*, L, heads, Ev) instead of (*, heads, L, Ev)."""
    out = _empty_heads(_checked_shape(query, key, value, mask, bool(enable_gqa)), query, heads_last)
    weighting = _weighting(query.shape[-1], scale, is_causal, dropout_p, dropout_seed)
    statistics = _attend((query, key, value, mask), out, weighting, recording)
    return out.swapaxes(-2, -3) if heads_last else out, statistics


@attention.define_backward
def _attention_backward(
    grad: Array,
    query: Array,
    key: Array,
    value: Array,
    mask: Array | None,
    dropout_seed: Array | None,
    output: Array,
    statistics: Array | None,
    *,
    scale: float | None,
    is_causal: bool,
    heads_last: bool,
    dropout_p: float,
    needs: tuple[bool, ...],
) -> tuple[Array | None, ...]:
    if heads_last:
        grad, output = grad.swapaxes(-2, -3), output.swapaxes(-2, -3)
    batch, sides = output.shape[:-2], (query, key, value)
    # Laid out like the inputs, the gradients pass back through the views that made those without a copy.
    first, second, third = (_empty_heads(batch + x.shape[-2:], x, has_heads_last(x)) for x in sides)
    weighting = _weighting(query.shape[-1], scale, is_causal, dropout_p, dropout_seed)
    targets = first, second, third
    grad_mask = _differentiate(grad, (*sides, mask), output, weighting, statistics, targets, needs[3])
    return *(_summed_over_groups(*pair) for pair in zip(targets, sides, strict=True)), grad_mask


def _summed_over_groups(grad: Array, input: Array) -> Array:
    if input.ndim < 3 or input.shape[-3] in (1, grad.shape[-3]):
        return grad
    groups = (input.shape[-3], grad.shape[-3] // input.shape[-3])
    summed: Array = grad.reshape(*grad.shape[:-3], *groups, *grad.shape[-2:]).sum(-3)
    return summed


def split_heads(packed: Array, parts: int, heads: int, batch_first: bool) -> Array:
    """View a contiguous (L, N, parts * E), or (N, L, parts * E), as (parts, N, heads, L, E / heads)."""
    split = packed.reshape(*packed.shape[:2], parts, heads, packed.shape[2] // (parts * heads))
    return split.transpose((2, 0, 3, 1, 4) if batch_first else (2, 1, 3, 0, 4))


@operator(extras=("statistics",))
def self_attention(
    packed: Array,
    mask: Array | None,
    dropout_seed: Array | None,
    *,
    heads: int,
    batch_first: bool,
    is_causal: bool,
    dropout_p: float,
    recording: bool,
) -> tuple[Array, Array | None]:
    """Attention on one projection that holds queries, keys and values side by side, so also one gradient."""
    if packed.ndim != 3 or heads < 1 or packed.shape[2] % (3 * heads):
        raise RuntimeError(f"self_attention: cannot split {packed.shape} into three times {heads} heads")
    query, key, value = split_heads(packed, 3, heads, batch_first)
    _checked_shape(query, key, value, mask, False)
    out = empty((*packed.shape[:2], packed.shape[2] // 3), packed.dtype)
    weighting = _weighting(query.shape[-1], None, is_causal, dropout_p, dropout_seed)
    merged = split_heads(out, 1, heads, batch_first)[0]
    return out, _attend((query, key, value, mask), merged, weighting, recording)


@self_attention.define_backward
def _self_attention_backward(
    grad: Array,
    packed: Array,
    mask: Array | None,
    dropout_seed: Array | None,
    output: Array,
    statistics: Array | None,
    *,
    heads: int,
    batch_first: bool,
    is_causal: bool,
    dropout_p: float,
    needs: tuple[bool, ...],
) -> tuple[Array, Array | None]:
    grad_packed = empty(packed.shape, packed.dtype)
    query, key, value = split_heads(packed, 3, heads, batch_first)
    first, second, third = split_heads(grad_packed, 3, heads, batch_first)
    grad, output = (split_heads(array, 1, heads, batch_first)[0] for array in (grad, output))
    weighting = _weighting(query.shape[-1], None, is_causal, dropout_p, dropout_seed)
    inputs, targets = (query, key, value, mask), (first, second, third)
    return grad_packed, _differentiate(grad, inputs, output, weighting, statistics, targets, needs[1])
