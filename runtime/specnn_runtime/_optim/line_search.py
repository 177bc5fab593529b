"""A step length that meets the strong Wolfe conditions (Nocedal and Wright, algorithms 3.5 and 3.6)."""

import math
from collections.abc import Callable
from typing import NamedTuple

from specnn_runtime._tensor import Tensor

_DECREASE, _CURVATURE = 1e-4, 0.9
_LEAST_CHANGE = 1e-9


class Point(NamedTuple):
    """The function at one distance along the line."""

    distance: float
    loss: float
    slope: float
    gradient: Tensor


def strong_wolfe(
    evaluate: Callable[[float], Point], start: Point, distance: float, reach: float, trials: int
) -> Point:
    """Return the best point found from `distance` and at most `trials` more.

    `reach` is how far a unit of distance moves the weight that moves most.
    """
    previous, point = start, evaluate(distance)
    for trial in range(trials):
        if _too_high(point, start) or (trial > 1 and point.loss >= previous.loss):
            return _zoom(evaluate, start, previous, point, reach, trials - trial)
        if _is_flat(point, start):
            return point
        if point.slope >= 0:
            return _zoom(evaluate, start, previous, point, reach, trials - trial)
        nearest = point.distance + (point.distance - previous.distance) / 100
        previous, point = point, evaluate(_cubic_minimum(previous, point, nearest, 10 * point.distance))
    return start if start.loss <= point.loss else point


def _too_high(point: Point, start: Point) -> bool:
    return point.loss > start.loss + _DECREASE * point.distance * start.slope


def _is_flat(point: Point, start: Point) -> bool:
    return abs(point.slope) <= -_CURVATURE * start.slope


def _zoom(
    evaluate: Callable[[float], Point], start: Point, first: Point, second: Point, reach: float, trials: int
) -> Point:
    """Narrow an interval that holds an acceptable point."""
    low, high = (first, second) if first.loss <= second.loss else (second, first)
    stalled = False
    for _ in range(trials):
        left, right = sorted((low.distance, high.distance))
        if (right - left) * reach < _LEAST_CHANGE:
            break
        distance, margin = _cubic_minimum(low, high, left, right), (right - left) / 10
        # A guess near an end narrows the interval little, so it is not allowed twice running.
        near_an_end = min(right - distance, distance - left) < margin
        stalled = near_an_end and not stalled and left < distance < right
        if near_an_end and not stalled:
            distance = min(max(distance, left + margin), right - margin)
        point = evaluate(distance)
        if _too_high(point, start) or point.loss >= low.loss:
            low, high = (low, point) if low.loss <= point.loss else (point, low)
        elif _is_flat(point, start):
            return point
        else:
            low, high = point, low if point.slope * (high.distance - low.distance) >= 0 else high
    return low


def _cubic_minimum(one: Point, other: Point, least: float, most: float) -> float:
    """The minimum of the cubic through two points, kept within bounds. If it has none, their middle."""
    left, right = sorted((one, other), key=lambda point: point.distance)
    width = right.distance - left.distance
    try:
        bend = left.slope + right.slope - 3 * (right.loss - left.loss) / width
        root = math.sqrt(bend * bend - left.slope * right.slope)
        minimum = right.distance - width * (right.slope + root - bend) / (right.slope - left.slope + 2 * root)
    except (ValueError, ZeroDivisionError):
        minimum = math.nan
    return (least + most) / 2 if math.isnan(minimum) else min(max(minimum, least), most)
