"""The gated linear unit. An input row holds its values and then their gates; an item is a piece of a row."""

from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import lanes, load, sigmoid, store

PIECE = 4096


@helper
def _piece(item: int, width: int) -> tuple[int, int, int]:
    """Return where a piece starts and ends in the output, and how much later its values lie in the input."""
    pieces = (width + PIECE - 1) // PIECE
    origin, column = item // pieces * width, item % pieces * PIECE
    return origin + column, origin + min(column + PIECE, width), origin


@kernel
def gate(start: int, stop: int, width: int, x: Array, out: Array) -> None:
    for item in range(start, stop):
        low, high, shift = _piece(item, width)
        for at in range(low, high, lanes(x)):
            left = high - at
            store(out, at, load(x, at + shift, left) * sigmoid(load(x, at + shift + width, left)), left)


@kernel
def gate_backward(start: int, stop: int, width: int, x: Array, incoming: Array, gradient: Array) -> None:
    for item in range(start, stop):
        low, high, shift = _piece(item, width)
        for at in range(low, high, lanes(x)):
            left = high - at
            opening = sigmoid(load(x, at + shift + width, left))
            passed = load(incoming, at, left) * opening
            store(gradient, at + shift, passed, left)
            store(gradient, at + shift + width, passed * (1 - opening) * load(x, at + shift, left), left)
