"""A product with weights, split into what can be done ahead of time and what cannot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._native import Array
from specnn_runtime._native.replay import Launch


class Method(NamedTuple):
    """`launches(source, prepare(weight), bias, out, epilogue, nonfinite)` takes flat arrays.

    An empty bias is none. The launches set `nonfinite[0]` if a NaN or an infinity may have gone beyond the
    windows that held one.
    Methods of one name prepare weights in the same way.
    """

    name: str
    launches: Callable[[Array, Array, Array, Array, Epilogue, Array], list[Launch]]
    prepare: Callable[[Array], Array] = np.ravel
    # Whether the launches apply the epilogue's scales, which spares a scaled copy of the weights.
    takes_scales: bool = False
