"""Random draws whose parameters are tensors. NumPy makes them, from specnn's generator."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._tensor import Generator, Tensor, default_generator, dispatch
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.sampling import rand

# From this concentration on, the series below is long and the cube root of a gamma draw is close to normal.
_NEARLY_NORMAL = 1000


@operator()
def _draw(*parameters: Array, method: str, generator: Generator) -> Array:
    first, *others = (parameter.astype(np.float64) for parameter in parameters)
    is_count = method in ("binomial", "multinomial")
    if method == "multinomial":  # NumPy asks for a sum of 1 to within float64's rounding.
        others[0] /= others[0].sum(-1, keepdims=True)
    try:
        drawn = getattr(generator._numpy, method)(first.astype(np.int64) if is_count else first, *others)
    except ValueError as error:
        raise RuntimeError(f"{method}: a parameter is out of range: {error}") from None
    return np.array(drawn, parameters[-1].dtype, order="C")


def draw(method: str, *parameters: Tensor, generator: Generator | None = None) -> Tensor:
    """Call a method of NumPy's generator. The result has the last parameter's dtype, and no gradient."""
    detached = (parameter.detach() for parameter in parameters)
    return dispatch(_draw, *detached, method=method, generator=generator or default_generator)


def open_uniform(shape: Sequence[int], like: Tensor) -> Tensor:
    """Draw uniformly, but never 0 or 1."""
    margin = finfo(like.dtype).eps / 2
    return rand(size=shape, dtype=like.dtype).clamp(margin, 1 - margin)


@operator()
def _gamma(concentration: Array, *, generator: Generator) -> Array:
    drawn = generator._numpy.standard_gamma(concentration.astype(np.float64))
    least = finfo(Tensor._wrap(concentration).dtype).tiny
    return np.array(np.maximum(drawn, least), concentration.dtype, order="C")


@_gamma.define_backward
def _gamma_backward(gradient: Array, concentration: Array, output: Array) -> Array:
    slope = _gamma_slope(concentration.astype(np.float64), output.astype(np.float64))
    return np.array(gradient * slope, gradient.dtype)


def _gamma_slope(concentration: Array, value: Array) -> Any:
    """How a draw moves with the concentration while its quantile stays: minus d(cdf) over the density."""
    is_large = concentration >= _NEARLY_NORMAL
    root = np.cbrt(value / concentration)
    wilson_hilferty = root**2 * (1.5 - root / 2 + 1 / (6 * concentration))
    # The cdf's power series, differentiated term by term.
    order, value = np.where(is_large, 1, concentration), np.where(is_large, 1, value)
    term, total = value / order, 0.0
    factor = Tensor._wrap(np.asarray(order + 1)).digamma()._array - np.log(value)
    largest = term
    while (term > largest * np.finfo(np.float64).eps).any():
        total, order = total + term * factor, order + 1
        term, factor = term * value / order, factor + 1 / order
        largest = np.maximum(largest, term)
    return np.where(is_large, wilson_hilferty, total)


def standard_gamma(concentration: Tensor, generator: Generator | None = None) -> Tensor:
    """Draw from the gamma distribution of rate 1, with a gradient for the concentration."""
    return dispatch(_gamma, concentration, generator=generator or default_generator)
