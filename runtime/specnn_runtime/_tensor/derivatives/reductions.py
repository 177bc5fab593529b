"""Rules and definitions for the reductions and the scans."""

import math
from collections.abc import Sequence

from specnn_runtime._operators.tensor import indexing, reductions
from specnn_runtime._tensor.functions.creation import arange
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.tensor import Tensor

Axes = tuple[int, ...]
Shapes = tuple[tuple[int, ...], ...]


def _aligned(reduced: Tensor, shape: Sequence[int], axes: Axes) -> Tensor:
    """Give a reduced tensor its axes back, so that it broadcasts against the input."""
    return reduced.reshape([1 if axis in axes else length for axis, length in enumerate(shape)])


def _count(shape: Sequence[int], axes: Axes) -> int:
    return math.prod(shape[axis] for axis in axes)


def _total(tensor: Tensor, axes: Axes) -> Tensor:
    return tensor.sum(axes, keepdim=True) if axes else tensor


def _power_or_zero(base: Tensor, exponent: float) -> Tensor:
    """Return the power, which is 0 with all its derivatives where the base is 0."""
    is_zero = base == 0
    return (base.masked_fill(is_zero, 1) ** exponent).masked_fill(is_zero, 0)


@reductions.sum.define_derivative
def _sum(grad: Tensor, *, axes: Axes, shapes: Shapes) -> Tensor:
    return _aligned(grad, shapes[0], axes).expand(shapes[0])


@reductions.mean.define_derivative
def _mean(grad: Tensor, *, axes: Axes, shapes: Shapes) -> Tensor:
    return _sum(grad / _count(shapes[0], axes), axes=axes, shapes=shapes)


@reductions.amax.define_derivative
@reductions.amin.define_derivative
def _extreme(grad: Tensor, input: Tensor, output: Tensor, *, axes: Axes) -> Tensor:
    winners = ((input == _aligned(output, input.shape, axes)) | input.isnan()).to(grad.dtype)
    return _aligned(grad, input.shape, axes) * (winners / _total(winners, axes))


@indexing.scatter_extreme.define_derivative
def _scatter_extreme(
    grad: Tensor, input: Tensor, src: Tensor, index: Tensor, output: Tensor, *, axis: int
) -> tuple[Tensor, Tensor]:
    input_won, src_won = (input == output).to(grad.dtype), (src == output.gather(axis, index)).to(grad.dtype)
    share = grad / input_won.scatter_add(axis, index, src_won)
    return share * input_won, share.gather(axis, index) * src_won


@reductions.var.define_derivative
def _var(grad: Tensor, input: Tensor, output: Tensor, *, axes: Axes, correction: float, root: bool) -> Tensor:
    count = _count(input.shape, axes)
    scale = (grad * _power_or_zero(output, -1) if root else 2 * grad) / max(count - correction, 0)
    return _aligned(scale, input.shape, axes) * (input - _total(input, axes) / count)


@reductions.logsumexp.define_derivative
def _logsumexp(grad: Tensor, input: Tensor, output: Tensor, *, axes: Axes) -> Tensor:
    shares = (input - _aligned(output, input.shape, axes)).exp()
    return _aligned(grad, input.shape, axes) * shares.conj()


@reductions.norm.define_derivative
def _norm(grad: Tensor, input: Tensor, output: Tensor, *, axes: Axes, p: float) -> Tensor:
    # The slope at a zero is taken as 0. There is no curvature there, which shows as NaN, as in torch.
    grad, norms = _aligned(grad, input.shape, axes), _aligned(output, input.shape, axes)
    if p in (1, 2):
        return grad * (input.sign() if p == 1 else (input / norms).masked_fill(norms == 0, 0))
    slope = input.sign() * input.abs() ** (p - 1) if p < 2 else input * input.abs() ** (p - 2)
    if p < 1:
        return slope.masked_fill(input == 0, 0) * grad * norms ** (1 - p)
    return slope * (grad / norms ** (p - 1)).masked_fill(norms == 0, 0)


# Products are defined by multiplications alone, so that every derivative is right at zeros too.
@reductions.prod.define_by()
def _prod(input: Tensor, *, axes: Axes, keepdim: bool) -> Tensor:
    for axis in axes:
        if input.shape[axis] == 0:
            input = input.sum(axis, keepdim=True) + 1
        while (length := input.shape[axis]) > 1:
            first, second, odd = input.split([length // 2, length // 2, length % 2], axis)
            input = cat([first * second, odd], axis)
    return input if keepdim else input.squeeze(axes)


@reductions.cumprod.define_by()
def _cumprod(input: Tensor, *, axis: int) -> Tensor:
    length, reach = input.shape[axis] if input.ndim else 1, 1
    while reach < length:
        finished, rest = input.split([reach, length - reach], axis)
        input = cat([finished, rest * input.narrow(axis, 0, length - reach)], axis)
        reach *= 2
    return input


@indexing.scatter_product.define_by()
def _scatter_product(input: Tensor, src: Tensor, index: Tensor, *, axis: int) -> Tensor:
    places, order = arange(input.numel()).view(input.shape).gather(axis, index).flatten().sort()
    factors, product = src.flatten()[order], input.flatten()
    # Each round takes one more factor for every place that has any left.
    while len(places):
        first = places != cat([places.new_full((1,), -1), places[:-1]])
        product = product * product.new_ones(product.shape).index_put((places[first],), factors[first])
        places, factors = places[~first], factors[~first]
    return product.reshape(input.shape)
