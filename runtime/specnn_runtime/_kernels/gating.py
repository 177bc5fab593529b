"""The gated linear unit. An input row holds its values and then their gates; an item is a piece of a row."""

from specnn_runtime._kernels.wide import load_like, store_wide, wide_zeros
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import lanes, sigmoid

PIECE = 4096


@helper
def _piece(item: int, width: int) -> tuple[int, int, int]:
    """Return where a piece starts and ends in the output, and how much later its values lie in the input."""
    pieces = (width + PIECE - 1) // PIECE
    origin, column = item // pieces * width, item % pieces * PIECE
    return origin + column, origin + min(column + PIECE, width), origin


@kernel
def gate(start: int, stop: int, width: int, x: Array, out: Array) -> None:
    zeros = wide_zeros(x, 2)
    for item in range(start, stop):
        low, high, shift = _piece(item, width)
        for at in range(low, high, lanes(zeros)):
            left = high - at
            store_wide(
                out,
                at,
                load_like(zeros, x, at + shift, left)
                * sigmoid(load_like(zeros, x, at + shift + width, left)),
                left,
            )


@kernel
def gate_backward(start: int, stop: int, width: int, x: Array, incoming: Array, gradient: Array) -> None:
    zeros = wide_zeros(x, 2)
    for item in range(start, stop):
        low, high, shift = _piece(item, width)
        for at in range(low, high, lanes(zeros)):
            left = high - at
            opening = sigmoid(load_like(zeros, x, at + shift + width, left))
            passed = load_like(zeros, incoming, at, left) * opening
            store_wide(gradient, at + shift, passed, left)
            store_wide(
                gradient,
                at + shift + width,
                passed * (1 - opening) * load_like(zeros, x, at + shift, left),
                left,
            )
