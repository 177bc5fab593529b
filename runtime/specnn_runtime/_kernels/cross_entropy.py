"""Losses over class indices. Scores are [batch, classes, places]; a position is a (batch, place) pair.

The log-softmax is never stored. It is `score - peak - log_total`, and the last two are kept apart because
their sum would lose the digits of a small loss beside a large score. An optional array is passed empty.
"""

import math

from specnn_runtime._kernels.wide import load_like, wide_zeros
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import (
    exp,
    first,
    lanes,
    load,
    log,
    max_lanes,
    maximum,
    prefetch,
    splat,
    store,
    sum_lanes,
    where,
)

# Places that go through the classes together, so that each class is read as a run and stays in the cache.
BLOCK = 512


@kernel
def normalise_rows(
    start: int,
    stop: int,
    scores: Array,
    weights: Array,
    peaks: Array,
    log_totals: Array,
    smoothing_terms: Array,
) -> None:
    """For one place per sample. A smoothing term is the weighted sum of `-log_softmax` over the classes."""
    classes, zeros = scores.shape[1], wide_zeros(scores, 4)
    for row in range(start, stop):
        at = row * classes
        highest, total, smoothing_term = splat(zeros, -math.inf), zeros, splat(scores, 0)
        for c in range(0, classes, lanes(zeros)):
            highest = maximum(highest, load_like(zeros, scores, at + c, classes - c, -math.inf))
        peak = max_lanes(highest)
        for c in range(0, classes, lanes(zeros)):
            # The next row arrives during the arithmetic on this one.
            for line in range(0, lanes(zeros), lanes(scores)):
                prefetch(scores, at + classes + c + line)
            total += exp(load_like(zeros, scores, at + c, classes - c, -math.inf) - peak)
        log_total = log(splat(scores, sum_lanes(total)))
        peaks[row] = peak
        store(log_totals, row, log_total, 1)
        if smoothing_terms.size:
            for c in range(0, classes, lanes(scores)):
                term = (peak - load(scores, at + c, classes - c) + log_total) * load(weights, c, classes - c)
                smoothing_term += where(first(scores, classes - c), term, 0)
            smoothing_terms[row] = sum_lanes(smoothing_term)


@kernel
def normalise_columns(
    start: int,
    stop: int,
    scores: Array,
    weights: Array,
    peaks: Array,
    log_totals: Array,
    smoothing_terms: Array,
) -> None:
    """The same for many places. An item is a block of one sample's places."""
    _, classes, places = scores.shape
    blocks = (places + BLOCK - 1) // BLOCK
    zeros = wide_zeros(scores, 4)
    for item in range(start, stop):
        sample, place = item // blocks, item % blocks * BLOCK
        low = sample * places + place
        high = low + min(BLOCK, places - place)
        shift = sample * (classes - 1) * places
        for c in range(classes):
            for p in range(low, high, lanes(zeros)):
                score = load_like(zeros, scores, p + shift + c * places, high - p)
                store(
                    peaks, p, maximum(load_like(zeros, peaks, p, high - p), score) if c else score, high - p
                )
        for c in range(classes):
            for p in range(low, high, lanes(zeros)):
                total = exp(
                    load_like(zeros, scores, p + shift + c * places, high - p)
                    - load_like(zeros, peaks, p, high - p)
                )
                if c:
                    total += load_like(zeros, log_totals, p, high - p)
                store(log_totals, p, log(total) if c == classes - 1 else total, high - p)
        for c in range(classes if smoothing_terms.size else 0):
            for p in range(low, high, lanes(zeros)):
                below = load_like(zeros, peaks, p, high - p) - load_like(
                    zeros, scores, p + shift + c * places, high - p
                )
                term = (below + load_like(zeros, log_totals, p, high - p)) * weights[c]
                store(
                    smoothing_terms,
                    p,
                    load_like(zeros, smoothing_terms, p, high - p) + term if c else term,
                    high - p,
                )


@kernel
def pick_targets(
    start: int,
    stop: int,
    scores: Array,
    targets: Array,
    ignored: int,
    weights: Array,
    peaks: Array,
    log_totals: Array,
    losses: Array,
    shares: Array,
) -> None:
    """Write each position's loss, and its share of a mean: the weight of its class, or 0 if it is ignored."""
    _, classes, places = scores.shape
    sample, place = start // places, start % places
    for p in range(start, stop):
        target = targets[p]
        if target != ignored and 0 <= target < classes:
            shares[p] = weights[target] if weights.size else 1
            score = scores[sample, target, place]
            losses[p] = shares[p] * (peaks[p] - score + log_totals[p] if peaks.size else -score)
        else:
            shares[p] = losses[p] = 0
        place += 1
        if place == places:
            sample, place = sample + 1, 0


@kernel
def subtract_at_targets(start: int, stop: int, gradient: Array, targets: Array, amounts: Array) -> None:
    _, classes, places = gradient.shape
    sample, place = start // places, start % places
    for p in range(start, stop):
        if 0 <= targets[p] < classes:
            gradient[sample, targets[p], place] -= amounts[p]
        place += 1
        if place == places:
            sample, place = sample + 1, 0
