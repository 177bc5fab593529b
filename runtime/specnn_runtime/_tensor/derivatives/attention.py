"""Definitions of attention. Unlike the kernels, they hold every score at once."""

import math
from typing import Any

from specnn_runtime._operators.attention import attention, self_attention
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.tensor import Tensor


@attention.define_by()
def _attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_seed: Tensor | None,
    *,
    scale: float | None,
    is_causal: bool,
    enable_gqa: bool,
    heads_last: bool,
    dropout_p: float,
) -> Tensor:
    if enable_gqa and query.shape[-3]:
        key, value = (side.repeat_interleave(query.shape[-3] // side.shape[-3], -3) for side in (key, value))
    scores = query @ key.mT * (1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale)
    if mask is not None:
        is_additive = mask.is_floating_point()
        scores = scores + mask.to(scores.dtype) if is_additive else scores.masked_fill(~mask, -math.inf)
    if is_causal:
        scores = scores.masked_fill(scores.new_ones(scores.shape[-2:]).triu(1) == 1, -math.inf)
    # A query that may see no key gives zeros.
    blind = (scores == -math.inf).all(-1, keepdim=True)
    weights = scores.masked_fill(blind, 0).softmax(-1).masked_fill(blind, 0)
    if dropout_seed is not None:
        weights = weights * _dropout_scales(weights, value, dropout_seed, dropout_p)
    output = weights @ value
    return output.transpose(-2, -3) if heads_last else output


def _dropout_scales(weights: Tensor, value: Tensor, seed: Tensor, dropout_p: float) -> Tensor:
    """Have the kernel show its mask: equal scores and one-hot values give the weights that it keeps."""
    *batch, queries, keys = weights.shape
    query, key = weights.new_zeros(*batch, queries, 1), weights.new_zeros(keys, 1)
    one_hot = weights.new_ones(keys).diag().expand(*value.shape[:-2], keys, keys)
    plain: Any = {"scale": None, "is_causal": False, "enable_gqa": False, "heads_last": False}
    return dispatch(attention, query, key, one_hot, None, seed, dropout_p=dropout_p, **plain) * keys


@self_attention.define_by()
def _self_attention(
    packed: Tensor,
    mask: Tensor | None,
    dropout_seed: Tensor | None,
    *,
    heads: int,
    batch_first: bool,
    **settings: Any,
) -> Tensor:
    batches = packed if batch_first else packed.transpose(0, 1)
    query, key, value = batches.unflatten(2, (3, heads, packed.shape[2] // (3 * heads))).permute(
        2, 0, 3, 1, 4
    )
    output = _attention(
        query, key, value, mask, dropout_seed, scale=None, enable_gqa=False, heads_last=True, **settings
    ).flatten(2)
    return output if batch_first else output.transpose(0, 1)
