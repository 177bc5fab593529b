"""Scaled dot-product attention on tensors."""

from specnn_runtime._operators.attention import attention, draw_seed, has_heads_last
from specnn_runtime._tensor import Tensor, dispatch


def dropout_seed(dropout_p: float) -> Tensor | None:
    return dispatch(draw_seed) if dropout_p else None


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    dropout_p: float,
    is_causal: bool,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """The result is laid out like the query, so that joining its heads again copies nothing."""
    heads_last = has_heads_last(query._array)
    output: Tensor = dispatch(
        attention,
        query,
        key,
        value,
        mask,
        dropout_seed(dropout_p),
        scale=scale,
        is_causal=is_causal,
        enable_gqa=enable_gqa,
        heads_last=heads_last,
        dropout_p=dropout_p,
    )
    return output.transpose(-2, -3) if heads_last else output
