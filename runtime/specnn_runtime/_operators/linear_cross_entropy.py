"""A linear layer and a cross entropy, a few rows at a time, so that all the logits never exist at once."""

from typing import Any

import numpy as np

from specnn_runtime._native import Array, empty
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.cross_entropy import cross_entropy
from specnn_runtime._operators.formula.arithmetic import add
from specnn_runtime._operators.matmul import linear


@operator(extras=("chunks", "divisor"))
def linear_cross_entropy(
    input: Array,
    matrix: Array,
    bias: Array | None,
    target: Array,
    weight: Array | None,
    *,
    rows: int,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> tuple[Array, list[Any], Any]:
    if target.shape != input.shape[:1]:
        raise ValueError(
            f"linear_cross_entropy: target must have shape [{len(input)}], got {list(target.shape)}"
        )
    losses, chunks = empty(target.shape, input.dtype), []
    for start in range(0, len(input), rows):
        part = slice(start, start + rows)
        logits = linear.forward(input[part], matrix, bias)
        losses[part], saved = cross_entropy.forward(
            logits,
            target[part],
            weight,
            reduction="none",
            ignore_index=ignore_index,
            label_smoothing=label_smoothing,
        )
        chunks.append((part, saved))
    divisor = sum(saved.shares.sum() for _, saved in chunks) if reduction == "mean" else 1
    return losses if reduction == "none" else losses.sum() / divisor, chunks, divisor


@linear_cross_entropy.define_backward
def _linear_cross_entropy_backward(
    grad: Array,
    input: Array,
    matrix: Array,
    bias: Array | None,
    target: Array,
    weight: Array | None,
    chunks: list[Any],
    divisor: Any,
    *,
    ignore_index: int,
    label_smoothing: float,
    needs: tuple[bool, ...],
) -> list[Array | None]:
    assert cross_entropy.backward and linear.backward
    upstream = np.broadcast_to(grad / divisor, target.shape)
    totals: list[Any] = [
        np.zeros_like(a) if needed else None for a, needed in zip((input, matrix, bias), needs, strict=False)
    ]
    for part, saved in chunks:
        logits = linear.forward(input[part], matrix, bias)
        (by_logits,) = cross_entropy.backward(
            upstream[part],
            logits,
            target[part],
            weight,
            saved,
            needs=(True, *needs[3:]),
            ignore_index=ignore_index,
            label_smoothing=label_smoothing,
        )
        by_input, *by_parameters = linear.backward(by_logits, input[part], matrix, needs=needs)
        if needs[0]:
            totals[0][part] = by_input
        for position, term in enumerate(by_parameters, 1):
            if term is not None:
                totals[position] = add(totals[position], term, out=totals[position])
    return totals
