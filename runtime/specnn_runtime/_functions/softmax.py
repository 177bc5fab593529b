"""The parts of the softmax family that specs cannot express."""

import warnings


def implied_dim(name: str, ndim: int, stacklevel: int) -> int:
    """Return the axis that torch assumes when none is given, with a warning."""
    dim = 0 if ndim in (0, 1, 3) else 1
    warnings.warn(f"{name}: leaving out dim is deprecated; pass dim={dim}", stacklevel=stacklevel)
    return dim
