"""Hinge losses between the scores of one row. Each also writes its slopes, unless `slopes` is empty."""

import math

from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import (
    first,
    lane_numbers,
    lanes,
    load,
    scratch,
    splat,
    store,
    sum_lanes,
    where,
)


@kernel
def multi_margin(
    start: int,
    stop: int,
    scores: Array,
    targets: Array,
    weights: Array,
    margin: float,
    squared: bool,
    losses: Array,
    slopes: Array,
) -> None:
    classes = scores.shape[1]
    for row in range(start, stop):
        target, at = targets[row], row * classes
        scale = (weights[target] if weights.size else 1.0) / classes
        lead = splat(scores, margin) - scores[row, target]
        loss, pull = splat(scores, 0), splat(scores, 0)
        for c in range(0, classes, lanes(scores)):
            excess = lead + load(scores, at + c, classes - c)
            own = min(max(target - c, -1), lanes(scores))  # Lane numbers may have only 32 bits.
            active = (excess > 0) & first(scores, classes - c) & (lane_numbers(scores) != own)
            excess = where(active, excess, 0)
            loss += excess * excess if squared else excess
            slope = (2 * excess if squared else where(active, splat(scores, 1), 0)) * scale
            pull += slope
            if slopes.size:
                store(slopes, at + c, slope, classes - c)
        losses[row] = sum_lanes(loss) * scale
        if slopes.size:
            slopes[row, target] = -sum_lanes(pull)


@kernel
def multilabel_margin(
    start: int, stop: int, scores: Array, targets: Array, losses: Array, slopes: Array
) -> None:
    """A row's targets end at the first negative one. `slopes` starts as zeros."""
    classes = scores.shape[1]
    rivals = scratch(scores, classes)
    for row in range(start, stop):
        at, count, total = row * classes, 0, 0.0
        for c in range(0, classes, lanes(scores)):
            store(rivals, c, load(scores, at + c, classes - c), classes - c)
        while count < classes and targets[row, count] >= 0:
            rivals[targets[row, count]] = -math.inf
            count += 1
        for k in range(count):
            lead = 1 - splat(scores, scores[row, targets[row, k]])
            loss, pull = splat(scores, 0), splat(scores, 0)
            for c in range(0, classes, lanes(scores)):
                excess = lead + load(rivals, c, classes - c, -math.inf)
                loss += where(excess > 0, excess, 0)
                if slopes.size:
                    slope = where(excess > 0, splat(scores, 1 / classes), 0)
                    pull += slope
                    store(slopes, at + c, load(slopes, at + c, classes - c) + slope, classes - c)
            total += sum_lanes(loss)
            if slopes.size:
                slopes[row, targets[row, k]] -= sum_lanes(pull)
        losses[row] = total / classes
