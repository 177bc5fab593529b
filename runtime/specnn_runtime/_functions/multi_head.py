"""Multi-head attention: the projections, the extra keys and the two masks around attention itself."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from specnn_runtime._functions.attention import attend, dropout_seed
from specnn_runtime._operators.attention import self_attention
from specnn_runtime._operators.dropout import dropout
from specnn_runtime._operators.matmul import linear
from specnn_runtime._operators.softmax import softmax
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor import dtype as DType
from specnn_runtime._tensor.functions.creation import zeros
from specnn_runtime._tensor.functions.joining import cat

_NAME = "MultiheadAttention"


class Heads(NamedTuple):
    """A layer's sizes and weights. `in_weights` is one matrix for query, key and value, or one for each."""

    embed_dim: int
    count: int  # type: ignore[assignment]
    in_weights: Sequence[Tensor | None]
    in_bias: Tensor | None
    out_weight: Tensor
    out_bias: Tensor | None
    extra_key: Tensor | None
    extra_value: Tensor | None
    add_zero_attn: bool
    # Already projected, as (N * heads, S, E / heads).
    static_key: Tensor | None = None
    static_value: Tensor | None = None


def additive(mask: Tensor | None, argument: str, dtype: DType) -> Tensor | None:
    """Turn a bool mask, which is true where attention is forbidden, into numbers to add to the scores."""
    if mask is None or (mask := as_operand(mask, argument)).is_floating_point():
        return mask
    if mask._array.dtype.kind != "b":
        raise AssertionError(f"{_NAME}: expected {argument} to hold bools or floats, got {mask.dtype}")
    return zeros(mask.shape, dtype=dtype).masked_fill(mask, -math.inf)


def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    heads: Heads,
    *,
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
    is_causal: bool,
    dropout_p: float,
    need_weights: bool,
    average: bool,
    batch_first: bool,
) -> tuple[Tensor, Tensor | None]:
    """Return the output, and the attention weights if they are needed."""
    _check_inputs(query, key, value, heads)
    _check_mask_ranks(query, key, heads.count, key_padding_mask, attn_mask)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            f"{_NAME}: is_causal only says that attn_mask is causal, but there is no attn_mask"
        )
    is_causal = bool(is_causal) and key_padding_mask is None and not need_weights
    is_self, batched = query is key is value, query.ndim == 3
    if not batched:
        query, key, value, batch_first = query.unsqueeze(0), key.unsqueeze(0), value.unsqueeze(0), True
        key_padding_mask = None if key_padding_mask is None else key_padding_mask.unsqueeze(0)
    batch, queries = query.shape[:2] if batch_first else query.shape[1::-1]
    keys = key.size(1 if batch_first else 0) if heads.static_key is None else heads.static_key.size(1)
    scores = (batch, heads.count, queries, keys)
    mask = _merged_masks(None if is_causal else attn_mask, key_padding_mask, scores, query.dtype)

    weights = None
    plain = all(part is None for part in (heads.extra_key, heads.static_key, heads.static_value))
    if is_self and plain and len(heads.in_weights) == 1 and not heads.add_zero_attn and not need_weights:
        packed = dispatch(linear, query, heads.in_weights[0], heads.in_bias)
        settings: dict[str, Any] = {"heads": heads.count, "batch_first": bool(batch_first)}
        seed = dropout_seed(dropout_p)
        mixed = dispatch(
            self_attention, packed, mask, seed, is_causal=is_causal, dropout_p=dropout_p, **settings
        )
    else:
        query, key, value = _projected_heads([query, key, value], heads, batch_first)
        if key.size(0) != batch:
            raise RuntimeError(f"{_NAME}: expected keys for a batch of {batch}, got {key.size(0)}")
        if mask is not None and key.size(2) > keys:
            mask = cat([mask, mask.new_zeros(*mask.shape[:-1], key.size(2) - keys)], -1)
        if need_weights:
            weights = _weights(query, key, mask, dropout_p)
            mixed, weights = weights @ value, weights.mean(1) if average else weights
        else:
            mixed = attend(query, key, value, mask, dropout_p, is_causal)
        mixed = mixed.permute((0, 2, 1, 3) if batch_first else (2, 0, 1, 3)).flatten(2)
    output = dispatch(linear, mixed, heads.out_weight, heads.out_bias)
    if batched:
        return output, weights
    return output.squeeze(0), None if weights is None else weights.squeeze(0)


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, heads: Heads) -> None:
    size, expected = heads.embed_dim, None
    if query.ndim not in (2, 3) or not query.ndim == key.ndim == value.ndim:
        expected = "2 axes in all three, or 3 in all"
    elif query.size(-1) != size:
        expected = f"a query of {size} features"
    elif heads.count < 1 or size % heads.count:
        expected = f"features that divide into {heads.count} heads"
    elif key.shape[:-1] != value.shape[:-1] or (len(heads.in_weights) == 1 and key.shape != value.shape):
        expected = "key and value to match"
    if expected:
        given = f"query {tuple(query.shape)}, key {tuple(key.shape)} and value {tuple(value.shape)}"
        raise AssertionError(f"{_NAME}: expected {expected}, got {given}")
    if any(weight is None for weight in heads.in_weights):
        raise AssertionError(f"{_NAME}: expected in_proj_weight, or all of q, k and v_proj_weight, got None")
    if len(heads.in_weights) == 3:
        for label, side, weight in zip("qkv", (query, key, value), heads.in_weights, strict=True):
            if weight is not None and weight.shape != (size, side.size(-1)):
                raise AssertionError(
                    f"{_NAME}: {label}_proj_weight of shape {tuple(weight.shape)} cannot project an input of "
                    f"{side.size(-1)} features to {size}"
                )
    for extra in (heads.extra_key, heads.extra_value):
        if extra is not None and extra.shape[::-1] != (size, 1, 1)[: extra.ndim]:
            raise RuntimeError(
                f"{_NAME}: expected bias_k and bias_v of shape (1, 1, {size}), got {tuple(extra.shape)}"
            )
    if (heads.extra_key is None) != (heads.extra_value is None):
        raise AssertionError(f"{_NAME}: expected both bias_k and bias_v, or neither")
    if heads.extra_key is not None and not (heads.static_key is None and heads.static_value is None):
        raise AssertionError(f"{_NAME}: bias_k and bias_v cannot be added to static_k or static_v")


def _check_mask_ranks(
    query: Tensor, key: Tensor, heads: int, padding: Tensor | None, mask: Tensor | None
) -> None:
    if padding is not None and padding.ndim != query.ndim - 1:
        raise AssertionError(f"{_NAME}: expected a {query.ndim - 1}D key_padding_mask, got {padding.ndim}D")
    if mask is not None and mask.ndim not in (2, 3):
        raise AssertionError(f"{_NAME}: expected a 2D or 3D attn_mask, got {mask.ndim}D")
    if mask is not None and (mask.ndim, query.ndim) == (3, 2) and mask.shape != (heads, len(query), len(key)):
        expected = (heads, len(query), len(key))
        raise AssertionError(f"{_NAME}: expected an attn_mask of shape {expected}, got {tuple(mask.shape)}")


def _merged_masks(
    mask: Tensor | None, padding: Tensor | None, scores: tuple[int, int, int, int], dtype: DType
) -> Tensor | None:
    batch, heads, queries, keys = scores
    mask, padding = additive(mask, "attn_mask", dtype), additive(padding, "key_padding_mask", dtype)
    if mask is not None:
        expected = (batch * heads, queries, keys)[-mask.ndim :]
        if mask.shape != expected:
            raise RuntimeError(f"{_NAME}: expected an attn_mask of shape {expected}, got {tuple(mask.shape)}")
        mask = mask.reshape(scores) if mask.ndim == 3 else mask
    if padding is None:
        return mask
    if padding.shape != (batch, keys):
        given = tuple(padding.shape)
        raise AssertionError(f"{_NAME}: expected a key_padding_mask of shape {(batch, keys)}, got {given}")
    padding = padding.reshape(batch, 1, 1, keys)
    return padding if mask is None else mask + padding


def _projected_heads(inputs: list[Tensor], heads: Heads, batch_first: bool) -> list[Tensor]:
    """Return query, key and value as (N, heads, length, E / heads), with any extra keys at the end."""
    split, joint = (heads.count, heads.embed_dim // heads.count), heads.in_weights[0]
    weights = joint.chunk(3) if len(heads.in_weights) == 1 and joint is not None else heads.in_weights
    biases = [None] * 3 if heads.in_bias is None else heads.in_bias.chunk(3)
    order = (0, 2, 1, 3) if batch_first else (1, 2, 0, 3)
    query, *sides = (
        dispatch(linear, *operands).unflatten(-1, split).permute(order)
        for operands in zip(inputs, weights, biases, strict=True)
    )
    batch, results = len(sides[0]), [query]
    extras, statics = (heads.extra_key, heads.extra_value), (heads.static_key, heads.static_value)
    for side, extra, static in zip(sides, extras, statics, strict=True):
        parts = [side]
        if static is not None:
            if static.ndim != 3 or static.shape[::2] != (batch * split[0], split[1]):
                expected, given = f"({batch * split[0]}, S, {split[1]})", tuple(static.shape)
                raise AssertionError(
                    f"{_NAME}: expected static_k and static_v of shape {expected}, got {given}"
                )
            parts = [static.unflatten(0, (batch, split[0]))]
        if extra is not None:
            parts.append(extra.reshape(1, split[0], 1, split[1]).expand(batch, -1, -1, -1))
        if heads.add_zero_attn:
            parts.append(side.new_zeros(batch, split[0], 1, split[1]))
        results.append(cat(parts, 2) if len(parts) > 1 else parts[0])
    return results


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, dropout_p: float) -> Tensor:
    scores = (query * math.sqrt(1 / query.size(-1))) @ key.mT
    weights: Tensor = dispatch(softmax, scores if mask is None else scores + mask, axis=3)
    return dispatch(dropout, weights, p=dropout_p) if dropout_p else weights
