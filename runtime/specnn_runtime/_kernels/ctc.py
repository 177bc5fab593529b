"""Connectionist temporal classification, in logarithms, with one sample's states across the lanes.

A sample's states are its labels with a blank around each. A path stays in a state, moves to the next, or
skips one; `skips` is 0 for a state that may be reached by skipping and -inf otherwise. Rows of
probabilities have PADDING states of -inf on the side that paths come from, so no state is a special case.
"""

import math

from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import Vector, exp, lanes, load, log, maximum, scratch, splat, store, where

PADDING = 2


@helper
def _log_sum(a: Vector, b: Vector, c: Vector) -> Vector:
    peak = maximum(a, maximum(b, c))
    peak = where(peak == -math.inf, 0, peak)
    return log(exp(a - peak) + exp(b - peak) + exp(c - peak)) + peak


@kernel
def sum_paths(
    start: int,
    stop: int,
    log_probs: Array,
    labels: Array,
    skips: Array,
    lengths: Array,
    alphas: Array,
    losses: Array,
) -> None:
    """`lengths` holds each sample's steps and states. Row t of `alphas` precedes step t; rows wrap around."""
    _, rows, width = alphas.shape
    emitted = scratch(log_probs, width)
    for n in range(start, stop):
        steps, states = lengths[0, n], lengths[1, n]
        for s in range(PADDING + states):
            alphas[n, 0, s] = 0 if s == PADDING else -math.inf
        for t in range(steps):
            old, new = (n * rows + t % rows) * width, (n * rows + (t + 1) % rows) * width
            store(alphas, new, splat(alphas, -math.inf), PADDING)
            for s in range(states):
                emitted[s] = log_probs[t, n, labels[n, s]]
            for s in range(0, states, lanes(alphas)):
                left = states - s
                skipped = load(alphas, old + s, left) + load(skips, n * width + s, left)
                arrived = _log_sum(skipped, load(alphas, old + s + 1, left), load(alphas, old + s + 2, left))
                store(alphas, new + PADDING + s, arrived + load(emitted, s, left), left)
        end = (n * rows + steps % rows) * width + states
        total = _log_sum(load(alphas, end, 1), load(alphas, end + 1, 1), splat(alphas, -math.inf))
        store(losses, n, -total, 1)


@kernel
def path_gradients(
    start: int,
    stop: int,
    log_probs: Array,
    labels: Array,
    skips: Array,
    lengths: Array,
    alphas: Array,
    losses: Array,
    scales: Array,
    gradient: Array,
) -> None:
    """Write each class's probability less the share of paths that emit it. `gradient` starts as zeros."""
    _, batch, classes = log_probs.shape
    _, rows, width = alphas.shape
    betas, shares = scratch(log_probs, width), scratch(log_probs, width)
    for n in range(start, stop):
        steps, states, scale = lengths[0, n], lengths[1, n], scales[n]
        for s in range(states + PADDING):
            betas[s] = 0 if s == states - 1 else -math.inf
        for t in range(steps - 1, -1, -1):
            for s in range(0, states, lanes(alphas)):
                left = states - s
                skipped = load(betas, s + 2, left) + load(skips, n * width + s + 2, left)
                onward = _log_sum(load(betas, s, left), load(betas, s + 1, left), skipped)
                alpha = load(alphas, (n * rows + t + 1) * width + PADDING + s, left)
                store(betas, s, onward, left)
                store(shares, s, exp(alpha + onward + losses[n]) * scale, left)
            at = (t * batch + n) * classes
            for c in range(0, classes, lanes(alphas)):
                store(gradient, at + c, exp(load(log_probs, at + c, classes - c)) * scale, classes - c)
            for s in range(states):
                gradient[t, n, labels[n, s]] -= shares[s]
                betas[s] += log_probs[t, n, labels[n, s]]
