"""The transforms along one axis. Each reads vectors `stride` apart and stores vectors `step` apart."""

from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import Vector, load, store

POINTS, TILE = 36, 4
# Along each axis the points are 0, A, -A, B, -B and infinity. These lose less to rounding than 1 and 2.
A, B = 0.625, 1.5
_AA, _BB = A * A, B * B
# Lagrange's denominators. They go with the interpolation, where they cost nothing.
_AT_0, _AT_A, _AT_B = 1 / (_AA * _BB), 0.5 / (_AA * (_AA - _BB)), 0.5 / (_BB * (_BB - _AA))


@helper
def _store_pair(even: Vector, odd: Vector, factor: float, target: Array, to: int, step: int) -> None:
    store(target, to, even + factor * odd)
    store(target, to + step, even - factor * odd)


@helper
def _load_pair(source: Array, at: int, stride: int) -> tuple[Vector, Vector]:
    plus, minus = load(source, at), load(source, at + stride)
    return plus + minus, plus - minus


@helper
def filter_points(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    """Three taps to six points."""
    g0, g1, g2 = load(source, at), load(source, at + stride), load(source, at + 2 * stride)
    store(target, to, g0)
    _store_pair(g0 + _AA * g2, g1, A, target, to + step, step)
    _store_pair(g0 + _BB * g2, g1, B, target, to + 3 * step, step)
    store(target, to + 5 * step, g2)


@helper
def filter_taps(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    """Six points to three taps: the transpose of `filter_points`."""
    even_a, odd_a = _load_pair(source, at + stride, stride)
    even_b, odd_b = _load_pair(source, at + 3 * stride, stride)
    store(target, to, load(source, at) + even_a + even_b)
    store(target, to + step, A * odd_a + B * odd_b)
    store(target, to + 2 * step, load(source, at + 5 * stride) + _AA * even_a + _BB * even_b)


@helper
def input_points(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    """Six pixels to six points."""
    d0, d1, d2 = load(source, at), load(source, at + stride), load(source, at + 2 * stride)
    d3, d4, d5 = load(source, at + 3 * stride), load(source, at + 4 * stride), load(source, at + 5 * stride)
    store(target, to, d4 - (_AA + _BB) * d2 + _AA * _BB * d0)
    _store_pair(d4 - _BB * d2, d3 - _BB * d1, A, target, to + step, step)
    _store_pair(d4 - _AA * d2, d3 - _AA * d1, B, target, to + 3 * step, step)
    store(target, to + 5 * step, d5 - (_AA + _BB) * d3 + _AA * _BB * d1)


@helper
def interpolate(
    source: Array, at: int, stride: int, bias: Vector, target: Array, to: int, step: int
) -> Vector:
    """Six points to four outputs. Returns a vector that is finite if they are."""
    even_a, odd_a = _load_pair(source, at + stride, stride)
    even_b, odd_b = _load_pair(source, at + 3 * stride, stride)
    head = bias + _AT_0 * load(source, at) + _AT_A * even_a + _AT_B * even_b
    tail = bias + load(source, at + 5 * stride) + _AT_A * A * _AA * odd_a + _AT_B * B * _BB * odd_b
    store(target, to, head)
    store(target, to + step, bias + _AT_A * A * odd_a + _AT_B * B * odd_b)
    store(target, to + 2 * step, bias + _AT_A * _AA * even_a + _AT_B * _BB * even_b)
    store(target, to + 3 * step, tail)
    return head + tail


@helper
def gradient_points(source: Array, at: int, stride: int, target: Array, to: int, step: int) -> None:
    """The gradients of four outputs to six points: the transpose of `interpolate`."""
    d0, d1 = load(source, at), load(source, at + stride)
    d2, d3 = load(source, at + 2 * stride), load(source, at + 3 * stride)
    store(target, to, _AT_0 * d0)
    _store_pair(_AT_A * (d0 + _AA * d2), d1 + _AA * d3, _AT_A * A, target, to + step, step)
    _store_pair(_AT_B * (d0 + _BB * d2), d1 + _BB * d3, _AT_B * B, target, to + 3 * step, step)
    store(target, to + 5 * step, d3)
