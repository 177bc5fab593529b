"""Compares results, and says where they differ."""

import numpy as np

from specnn_generator.trials.case import Result
from specnn_runtime.kit import Array

# Allowed error as a share of the largest expected value, and a floor for results that cancel to nothing.
_TOLERANCES = {"float32": (1e-4, 1e-5), "float64": (1e-7, 1e-10)}


class Mismatch(Exception):
    """A check failed. The text says how."""


def require_same(result: Result, expected: Result, got: str, wanted: str) -> None:
    """`got` and `wanted` say how each came about, as in "in float32"."""
    if len(result.outputs) != len(expected.outputs):
        raise Mismatch(f"there are {len(result.outputs)} outputs {got}, but {len(expected.outputs)} {wanted}")
    for number, pair in enumerate(zip(result.outputs, expected.outputs, strict=True), 1):
        _require_close("the output" if len(result.outputs) == 1 else f"output {number}", *pair, got, wanted)
    for name, theirs in expected.gradients.items():
        ours = result.gradients.get(name)
        if ours is not None and theirs is not None:
            _require_close(f"the gradient of {name}", ours, theirs, got, wanted)
        elif theirs is not None and theirs.any():
            raise Mismatch(f"{name} has no gradient {got}, but has one {wanted}")
    for name, buffer in expected.buffers.items():
        _require_close(f"the buffer {name}", result.buffers[name], buffer, got, wanted)


def position(flat: int, shape: tuple[int, ...]) -> list[int]:
    return [int(index) for index in np.unravel_index(flat, shape)]


def _require_close(what: str, ours: Array, theirs: Array, got: str, wanted: str) -> None:
    if ours.shape != theirs.shape:
        raise Mismatch(f"{what} has shape {list(ours.shape)} {got}, but {list(theirs.shape)} {wanted}")
    share, floor = _TOLERANCES.get(ours.dtype.name, (0, 0))
    largest = float(np.abs(theirs[np.isfinite(theirs)]).max(initial=0))
    wrong = ~np.isclose(ours, theirs, rtol=0, atol=share * largest + floor, equal_nan=True)
    if wrong.any():
        first = int(wrong.argmax())
        raise Mismatch(
            f"{what} at {position(first, ours.shape)} is {ours.flat[first]:.8g} {got}, but "
            f"{theirs.flat[first]:.8g} {wanted} ({wrong.sum()} of {wrong.size} values differ)"
        )
