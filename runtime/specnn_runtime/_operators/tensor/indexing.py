"""Reading and writing the elements that index arrays name."""

from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.kinds import is_half
from specnn_runtime._operators.large.copying import copy_to, widened
from specnn_runtime._operators.tensor.gradients import sum_to_shape

Shapes = tuple[tuple[int, ...], ...]
# One array for each indexed axis (a mask covers as many as it has), and None for an axis left whole.
Indices = tuple[Array | None, ...]


def _key(indices: Indices) -> tuple[Any, ...]:
    return tuple([slice(None) if index is None else index for index in indices])


def _target(input: Array, out: Array | None) -> Array:
    return np.array(input, order="C") if out is None else out


def _add_at(array: Array, key: tuple[Any, ...], values: Array) -> None:
    """Do `array[key] += values`, counting repeated places each time."""
    if is_half(array.dtype):
        sums = widened(array)
        _add_at(sums, key, widened(values))
        copy_to(array, sums)
        return
    # ufunc.at has a fast loop only for one flat index.
    places = np.arange(array.size).reshape(array.shape)[key] if 8 * values.size > array.size else None
    if places is None:
        np.add.at(array, key, values)
    else:
        np.add.at(array.reshape(-1), places.reshape(-1), np.broadcast_to(values, places.shape).reshape(-1))


@operator(strided=True, linear=True, takes_half=True)
def index(input: Array, *indices: Array | None) -> Array:
    return np.asarray(input[_key(indices)], order="C")


@index.define_backward
def _index_backward(grad: Array, indices: Indices, *, shapes: Shapes) -> Array:
    whole = np.zeros(shapes[0], grad.dtype)
    _add_at(whole, _key(indices), grad)
    return whole


@operator(strided=True, takes_half=True)
def index_put(
    input: Array, values: Array, *indices: Array | None, accumulate: bool, out: Array | None
) -> Array:
    output = _target(input, out)
    try:
        if accumulate:
            _add_at(output, _key(indices), values)
        else:
            output[_key(indices)] = values
    except (ValueError, TypeError):
        raise RuntimeError(
            f"cannot write values of shape {list(values.shape)} to the indexed elements, "
            f"of shape {list(input[_key(indices)].shape)}"
        ) from None
    return output


@index_put.define_backward
def _index_put_backward(
    grad: Array, indices: Indices, *, accumulate: bool, needs: tuple[bool, ...], shapes: Shapes
) -> tuple[Array, Array | None]:
    key, written = _key(indices), None
    if needs[1]:
        written = grad[key]
        written = sum_to_shape(
            written.reshape((1,) * (len(shapes[1]) - written.ndim) + written.shape), shapes[1]
        )
    if needs[0] and not accumulate:
        grad = grad.copy()
        grad[key] = 0
    return grad, written


def _along(index: Array, axis: int) -> tuple[Any, ...]:
    """Return the key that takes `axis` from `index` and every other axis from the position in it."""
    # NumPy is more than twice as fast when an axis of size 1 is named by a number.
    axes: tuple[Array, ...] = np.indices(index.shape, sparse=True)
    grid = [one.reshape(()) if one.size == 1 else one for one in axes]
    return (*grid[:axis], index, *grid[axis + 1 :])


def _require_fits(name: str, input: Array, index: Array, axis: int) -> None:
    if index.ndim != input.ndim or any(index.shape[a] > n for a, n in enumerate(input.shape) if a != axis):
        raise RuntimeError(
            f"{name}: index of shape {list(index.shape)} must have the axes of input, of shape "
            f"{list(input.shape)}, and be no longer except along dim {axis}"
        )
    if index.size and not 0 <= index.min() <= index.max() < input.shape[axis]:
        wrong = index.min() if index.min() < 0 else index.max()
        raise RuntimeError(
            f"{name}: index {wrong} is out of bounds for dim {axis}, of size {input.shape[axis]}"
        )


@operator(strided=True, linear=True, takes_half=True)
def gather(input: Array, index: Array, *, axis: int) -> Array:
    if not index.size:
        return np.empty(index.shape, input.dtype)
    _require_fits("gather", input, index, axis)
    return np.asarray(input[_along(index, axis)], order="C")


@gather.define_backward
def _gather_backward(grad: Array, index: Array, *, axis: int, shapes: Shapes) -> Array:
    if not index.size:
        return np.zeros(shapes[0], grad.dtype)
    return _index_backward(grad, _along(index, axis), shapes=shapes)


@operator(strided=True, takes_half=True)
def scatter(
    input: Array, src: Array, index: Array, *, axis: int, accumulate: bool, out: Array | None
) -> Array:
    _require_fits("scatter", input, index, axis)
    return index_put.forward(input, src, *_along(index, axis), accumulate=accumulate, out=out)


@scatter.define_backward
def _scatter_backward(
    grad: Array, index: Array, *, axis: int, accumulate: bool, needs: tuple[bool, ...], shapes: Shapes
) -> tuple[Array, Array | None]:
    return _index_put_backward(grad, _along(index, axis), accumulate=accumulate, needs=needs, shapes=shapes)


@operator(strided=True)
def scatter_extreme(input: Array, src: Array, index: Array, *, axis: int, largest: bool) -> Array:
    _require_fits("scatter_reduce", input, index, axis)
    output = _target(input, None)
    (np.maximum if largest else np.minimum).at(output, _along(index, axis), src)
    return output


@scatter_extreme.define_backward
def _scatter_extreme_backward(
    grad: Array, input: Array, src: Array, index: Array, output: Array, *, axis: int
) -> tuple[Array, Array]:
    key = _along(index, axis)
    input_won, src_won = input == output, src == output[key]
    winners = np.array(input_won, grad.dtype, order="C")
    _add_at(winners, key, src_won.astype(grad.dtype))
    share = grad / winners
    return share * input_won, share[key] * src_won


def _multiplied_at(input: Array, key: tuple[Any, ...], values: Array) -> Array:
    output = _target(input, None)
    np.multiply.at(output, key, values)
    return output


@operator(strided=True, complex="holomorphic")
def scatter_product(input: Array, src: Array, index: Array, *, axis: int) -> Array:
    _require_fits("scatter_reduce", input, index, axis)
    return _multiplied_at(input, _along(index, axis), src)


@scatter_product.define_backward
def _scatter_product_backward(
    grad: Array, input: Array, src: Array, index: Array, *, axis: int
) -> tuple[Array, Array]:
    # The product of the other factors, without dividing by zero.
    key, is_zero = _along(index, axis), src == 0
    nonzero, zeros = np.where(is_zero, 1, src), np.zeros(input.shape, np.int64)
    _add_at(zeros, key, is_zero.astype(np.int64))
    by_input = _multiplied_at(grad, key, nonzero)
    return np.where(zeros > 0, 0, by_input), np.where(
        zeros[key] > is_zero, 0, (by_input * input)[key] / nonzero
    )


@operator(strided=True)
def nonzero(input: Array) -> Array:
    return np.asarray(np.argwhere(input), np.int64, order="C")
