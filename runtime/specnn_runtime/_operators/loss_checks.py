"""The check that the losses over classes share."""

import numpy as np

from specnn_runtime._native import Array


def require_classes(
    name: str, targets: Array, classes: int, error: type[Exception] = RuntimeError, allowed: int | None = None
) -> None:
    """Raise unless each target is a class, or equals `allowed`."""
    if targets.dtype != np.int64:
        raise RuntimeError(f"{name}: target must be int64, got {targets.dtype}")
    # As unsigned numbers, negative targets are too large as well.
    unsigned = targets.view(np.uint64)
    if targets.size and np.maximum.reduce(unsigned, None) >= classes:
        wrong = unsigned >= classes
        if allowed is not None:
            wrong &= targets != allowed
        if wrong.any():
            raise error(f"{name}: target {targets[wrong][0]} is out of bounds for {classes} classes")
