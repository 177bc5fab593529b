"""A product with weights, split into what can be done ahead of time and what cannot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._native import Array


class Method(NamedTuple):
    """`run(source, prepare(weight), bias, out, epilogue)` takes flat arrays; an empty bias is none.

    It returns True if it may have spread a NaN or an infinity beyond the windows that held one.
    Methods of one name prepare weights in the same way.
    """

    name: str
    run: Callable[[Array, Array, Array, Array, Epilogue], bool | None]
    prepare: Callable[[Array], Array] = np.ravel
