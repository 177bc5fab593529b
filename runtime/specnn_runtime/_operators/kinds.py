"""The kinds of NumPy dtype that tensors hold. Those that `ml_dtypes` adds are floats of NumPy's kind "V"."""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

NumpyDtype: TypeAlias = np.dtype[Any]

FLOAT32 = np.dtype(np.float32)
# By kind. A value may be cast to its own category or a higher one.
CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2, "V": 2, "c": 3}


def is_floating(dtype: NumpyDtype) -> bool:
    return dtype.kind in "fV"


def is_inexact(dtype: NumpyDtype) -> bool:
    """Whether these are floating-point or complex numbers, which are the ones that have gradients."""
    return dtype.kind in "fVc"


def is_half(dtype: NumpyDtype) -> bool:
    """Whether these are floats narrower than float32, which is what they are computed in."""
    return dtype.itemsize < 4 and dtype.kind in "fV"


@cache
def float_limits(dtype: NumpyDtype) -> Any:
    """Return what `np.finfo` would, if it knew all our floats."""
    if dtype.type.__module__ == "numpy":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)
