"""Optimiser updates, fused so that each parameter and its state cross the memory bus once.

Arrays are flat and equally long, and an item is a block of elements. Switches are tested inside the loop,
where they predict perfectly, so each optimiser compiles once per dtype. State that a switch turns off is
never touched.
"""

from specnn_runtime._native import Array, kernel
from specnn_runtime._native.vector import lanes, load, maximum, splat, sqrt, store, sum_lanes

BLOCK = 1024


@kernel
def sgd(
    start: int, stop: int, weights: Array, gradients: Array, velocities: Array,
    sign: float, decay: float, lr: float, momentum: float, share: float, first: bool, nesterov: bool,
) -> None:  # fmt: skip
    end = min(stop * BLOCK, weights.size)
    for at in range(start * BLOCK, end, lanes(weights)):
        left = end - at
        weight, step = load(weights, at, left), load(gradients, at, left) * sign
        if decay != 0:
            step = step + weight * decay
        if momentum != 0:
            velocity = step if first else load(velocities, at, left) * momentum + step * share
            store(velocities, at, velocity, left)
            step = step + velocity * momentum if nesterov else velocity
        store(weights, at, weight - step * lr, left)


@kernel
def adam(
    start: int, stop: int, weights: Array, gradients: Array, means: Array, squares: Array, peaks: Array,
    sign: float, decay: float, shrink: float, beta1: float, beta2: float,
    step_size: float, unbias: float, eps: float, amsgrad: bool,
) -> None:  # fmt: skip
    end = min(stop * BLOCK, weights.size)
    for at in range(start * BLOCK, end, lanes(weights)):
        left = end - at
        weight, gradient = load(weights, at, left), load(gradients, at, left) * sign
        if decay != 0:
            gradient = gradient + weight * decay
        mean = load(means, at, left)
        mean = mean + (gradient - mean) * (1 - beta1)
        square = load(squares, at, left) * beta2 + gradient * (1 - beta2) * gradient
        store(means, at, mean, left)
        store(squares, at, square, left)
        if amsgrad:
            square = maximum(square, load(peaks, at, left))
            store(peaks, at, square, left)
        store(weights, at, weight * shrink - mean * step_size / (sqrt(square) * unbias + eps), left)


@kernel
def rmsprop(
    start: int, stop: int, weights: Array, gradients: Array, squares: Array, velocities: Array, means: Array,
    sign: float, decay: float, lr: float, alpha: float, eps: float, momentum: float, centered: bool,
) -> None:  # fmt: skip
    end = min(stop * BLOCK, weights.size)
    for at in range(start * BLOCK, end, lanes(weights)):
        left = end - at
        weight, gradient = load(weights, at, left), load(gradients, at, left) * sign
        if decay != 0:
            gradient = gradient + weight * decay
        square = load(squares, at, left) * alpha + gradient * (1 - alpha) * gradient
        store(squares, at, square, left)
        if centered:
            mean = load(means, at, left)
            mean = mean + (gradient - mean) * (1 - alpha)
            store(means, at, mean, left)
            square = square - mean * mean
        step = gradient / (sqrt(square) + eps)
        if momentum > 0:
            step = load(velocities, at, left) * momentum + step
            store(velocities, at, step, left)
        store(weights, at, weight - step * lr, left)


@kernel
def sum_squares(start: int, stop: int, values: Array, totals: Array) -> None:
    """One float64 total per block, so the sum is accurate and the same at any thread count."""
    for block in range(start, stop):
        end = min((block + 1) * BLOCK, values.size)
        total = splat(values, 0)
        for at in range(block * BLOCK, end, lanes(values)):
            value = load(values, at, end - at)
            total = total + value * value
        totals[block] = sum_lanes(total)
