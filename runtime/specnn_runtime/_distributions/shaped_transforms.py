"""Transforms of whole vectors and matrices, and of the parts of a tensor."""

import math
from collections.abc import Iterable
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import Shape
from specnn_runtime._distributions.transform import ComparedByValue, Transform
from specnn_runtime._distributions.utils import (
    _sum_rightmost,
    constant,
    diagonal,
    inside_unit_interval,
    softplus,
    triangle_side,
    tril_matrix_to_vec,
    vec_to_tril_matrix,
)
from specnn_runtime._tensor import Size, Tensor
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.creation import arange, eye
from specnn_runtime._tensor.functions.joining import cat, stack
from specnn_runtime._tensor.functions.linalg.triangular import cholesky


class SoftmaxTransform(ComparedByValue):
    """y = softmax(x). It is not one to one, so it suits optimising rather than densities."""

    domain = constraints.real_vector
    codomain = constraints.simplex

    def _call(self, x: Tensor) -> Tensor:
        return x.softmax(-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()


class StickBreakingTransform(ComparedByValue):
    """From K numbers to the simplex of K + 1: each takes a share of what is left. Zeros give equal shares."""

    domain = constraints.real_vector
    codomain = constraints.simplex
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        shares, one = inside_unit_interval((x - _log_counts(x)).sigmoid()), x.new_ones((*x.shape[:-1], 1))
        return cat([shares, one], -1) * cat([one, (1 - shares).cumprod(-1)], -1)

    def _inverse(self, y: Tensor) -> Tensor:
        taken, left = y[..., :-1], y.flip(-1).cumsum(-1).flip(-1)[..., 1:]
        return taken.log() - left.clamp_min(finfo(y.dtype).tiny).log() + _log_counts(taken)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (y[..., :-1].log() - softplus(x - _log_counts(x))).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-1], shape[-1] + 1))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-1], shape[-1] - 1))


def _log_counts(vector: Tensor) -> Tensor:
    return arange(vector.shape[-1], 0, -1, dtype=vector.dtype).log()


class LowerCholeskyTransform(ComparedByValue):
    """Keeps a matrix's lower triangle, and exponentiates its diagonal."""

    domain = constraints.independent(constraints.real, 2)
    codomain = constraints.lower_cholesky

    def _call(self, x: Tensor) -> Tensor:
        return x.tril(-1) + diagonal(x).exp().diag_embed()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.tril(-1) + diagonal(y).log().diag_embed()


class PositiveDefiniteTransform(LowerCholeskyTransform):
    """The positive definite matrix whose factor is `LowerCholeskyTransform`'s result."""

    codomain = constraints.positive_definite

    def _call(self, x: Tensor) -> Tensor:
        factor = super()._call(x)
        return factor @ factor.mT

    def _inverse(self, y: Tensor) -> Tensor:
        return super()._inverse(cholesky(y))


class CorrCholeskyTransform(ComparedByValue):
    """From D (D - 1) / 2 numbers to the factor of a correlation matrix, by breaking a stick in each row."""

    domain = constraints.real_vector
    codomain = constraints.corr_cholesky
    bijective = True

    def _call(self, x: Tensor) -> Tensor:
        limit = 1 - finfo(x.dtype).eps
        shares = vec_to_tril_matrix(x.tanh().clamp(-limit, limit), -1)
        left = (1 - shares.square()).sqrt().cumprod(-1)
        before = cat([constant(left[..., :1], 1), left[..., :-1]], -1)
        return (shares + eye(shares.shape[-1], dtype=x.dtype)) * before

    def _inverse(self, y: Tensor) -> Tensor:
        return (tril_matrix_to_vec(y, -1) / _squares_left(y).sqrt()).atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (_squares_left(y).log() / 2 + 2 * (math.log(2) - x - softplus(-2 * x))).sum(-1)

    def forward_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-1], *[triangle_side(shape[-1]) + 1] * 2))

    def inverse_shape(self, shape: Shape) -> Shape:
        return Size((*shape[:-2], shape[-1] * (shape[-1] - 1) // 2))


def _squares_left(factor: Tensor) -> Tensor:
    """For each entry below the diagonal, the squared length of its row from there on."""
    return tril_matrix_to_vec(factor.square().flip(-1).cumsum(-1).flip(-1), -1)


class ReshapeTransform(ComparedByValue):
    """Reshapes the last axes from `in_shape` to `out_shape`."""

    domain = property(lambda self: constraints.independent(constraints.real, len(self.in_shape)))
    codomain = property(lambda self: constraints.independent(constraints.real, len(self.out_shape)))
    bijective = True

    def __init__(self, in_shape: Shape, out_shape: Shape, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if self.in_shape.numel() != self.out_shape.numel():
            raise ValueError(f"ReshapeTransform: {list(in_shape)} and {list(out_shape)} differ in size")

    def _call(self, x: Tensor) -> Tensor:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Tensor) -> Tensor:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x.new_zeros(_with_end(x.shape, self.in_shape, ()))

    def forward_shape(self, shape: Shape) -> Shape:
        return _with_end(shape, self.in_shape, self.out_shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return _with_end(shape, self.out_shape, self.in_shape)


def _with_end(shape: Shape, old: Size, new: Shape) -> Size:
    start = len(shape) - len(old)
    if start < 0 or tuple(shape[start:]) != old:
        raise ValueError(f"ReshapeTransform: expected a shape that ends in {list(old)}, got {list(shape)}")
    return Size((*shape[:start], *new))


class StackTransform(ComparedByValue):
    """Applies one transform to each slice along `dim`."""

    domain = property(lambda self: constraints.stack([part.domain for part in self.transforms], self.dim))
    codomain = property(lambda self: constraints.stack([part.codomain for part in self.transforms], self.dim))
    bijective = property(lambda self: all(part.bijective for part in self.transforms))

    def __init__(self, tseq: Iterable[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms, self.dim = list(tseq), dim

    def _call(self, x: Tensor) -> Tensor:
        return self._join([part(piece) for part, piece in self._pieces(x)])

    def _inverse(self, y: Tensor) -> Tensor:
        return self._join([part.inv(piece) for part, piece in self._pieces(y)])

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self._join([part.log_abs_det_jacobian(*pair) for part, *pair in self._pieces(x, y)])

    def _pieces(self, *tensors: Tensor) -> Iterable[Any]:
        return zip(self.transforms, *(tensor.unbind(self.dim) for tensor in tensors), strict=True)

    def _join(self, pieces: list[Tensor]) -> Tensor:
        return stack(pieces, self.dim)


class CatTransform(StackTransform):
    """Applies one transform to each run of `lengths` along `dim`."""

    domain = property(
        lambda self: constraints.cat([part.domain for part in self.transforms], self.dim, self.lengths)
    )
    codomain = property(
        lambda self: constraints.cat([part.codomain for part in self.transforms], self.dim, self.lengths)
    )
    length = property(lambda self: sum(self.lengths))

    def __init__(
        self,
        tseq: Iterable[Transform],
        dim: int = 0,
        lengths: Iterable[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        terms = [
            _sum_rightmost(part.log_abs_det_jacobian(*pair), self.event_dim - part.event_dim)
            for part, *pair in self._pieces(x, y)
        ]
        axis = self.dim % x.ndim - x.ndim + self.event_dim
        return cat(terms, axis) if axis < 0 else stack(terms).sum(0)

    def _pieces(self, *tensors: Tensor) -> Iterable[Any]:
        return zip(
            self.transforms, *(tensor.split(self.lengths, self.dim) for tensor in tensors), strict=True
        )

    def _join(self, pieces: list[Tensor]) -> Tensor:
        return cat(pieces, self.dim)
