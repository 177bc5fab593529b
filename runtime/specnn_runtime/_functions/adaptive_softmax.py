"""A softmax in two levels: a head over the frequent classes and the clusters, and a tail for each cluster."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from specnn_runtime._operators.softmax import softmax
from specnn_runtime._tensor import Tensor, dispatch
from specnn_runtime._tensor.functions.joining import cat

Scorer = Callable[[Tensor], Tensor]


class AdaptiveLoss(NamedTuple):
    """The log-probability of each target, and the mean of their negatives."""

    output: Tensor
    loss: Tensor


def _log_probabilities(scorer: Scorer, input: Tensor) -> Tensor:
    result: Tensor = dispatch(softmax, scorer(input), axis=input.ndim - 1, logarithm=True)
    return result


def target_loss(
    input: Tensor, target: Tensor, head: Scorer, tail: Iterable[Scorer], cutoffs: Sequence[int]
) -> AdaptiveLoss:
    """Only the rows whose target lies in a cluster go through that cluster's tail."""
    if target.ndim == 0:
        output, loss = target_loss(input.unsqueeze(0), target.unsqueeze(0), head, tail, cutoffs)
        return AdaptiveLoss(output.squeeze(0), loss)
    if ((target < 0) | (target >= cutoffs[-1])).any():
        given = f"{target.min().item()} to {target.max().item()}"
        raise RuntimeError(
            f"AdaptiveLogSoftmaxWithLoss: expected targets from 0 to {cutoffs[-1] - 1}, got {given}"
        )
    output, head_target = input.new_zeros(len(target)), target
    for cluster, scorer in enumerate(tail):
        inside = (target >= cutoffs[cluster]) & (target < cutoffs[cluster + 1])
        rows = inside.nonzero().squeeze(1)
        if len(rows):
            within = _log_probabilities(scorer, input.index_select(0, rows))
            chosen = within.gather(1, (target[rows] - cutoffs[cluster]).unsqueeze(1))
            output = output.index_copy(0, rows, chosen.squeeze(1))
            head_target = head_target.masked_fill(inside, cutoffs[0] + cluster)
    output = output + _log_probabilities(head, input).gather(1, head_target.unsqueeze(1)).squeeze(1)
    return AdaptiveLoss(output, -output.mean())


def all_classes(input: Tensor, head: Scorer, tail: Iterable[Scorer], shortlist: int) -> Tensor:
    """Return the log-probability of every class."""
    top = _log_probabilities(head, input)
    clusters = [
        _log_probabilities(scorer, input) + top[:, shortlist + i, None] for i, scorer in enumerate(tail)
    ]
    return cat([top[:, :shortlist], *clusters], 1)
