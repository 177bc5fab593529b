"""Functions with an inverse and a Jacobian, and ways to combine them."""

import copy
import functools
import math
from collections.abc import Sequence
from typing import Any, NoReturn

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.distribution import Shape
from specnn_runtime._distributions.utils import _sum_rightmost, constant
from specnn_runtime._tensor import Tensor


class Transform:
    """A function of tensors, with an inverse.

    A subclass sets `domain`, `codomain` and `bijective`, and defines `_call`, `_inverse` and
    `log_abs_det_jacobian`.
    With `cache_size=1` it remembers its last pair, so that inverting its own result is exact.
    """

    bijective: Any = False
    domain: Any
    codomain: Any
    sign: Any = property(lambda self: self._lacks("sign"))

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, got {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = None, None
        super().__init__()

    @property
    def event_dim(self) -> int:
        """How many of the last axes it acts on together."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(
                f"{type(self).__name__}: ask domain or codomain for event_dim, since they differ"
            )
        return self.domain.event_dim

    @property
    def inv(self) -> "Transform":
        """The inverse transform."""
        return _InverseTransform(self)

    def with_cache(self, cache_size: int = 1) -> "Transform":
        """Return this transform with the given size of cache."""
        if cache_size == self._cache_size:
            return self
        twin = copy.copy(self)
        twin._cache_size, twin._cached_x_y = cache_size, (None, None)
        return twin

    def __call__(self, x: Tensor) -> Tensor:
        if not self._cache_size:
            return self._call(x)
        if x is not self._cached_x_y[0]:
            self._cached_x_y = x, self._call(x)
        return self._cached_x_y[1]

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        """Return log |det dy/dx| for each event."""
        self._lacks("log_abs_det_jacobian")

    def forward_shape(self, shape: Shape) -> Shape:
        """Return the result's shape, given the input's."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        """Return the input's shape, given the result's."""
        return shape

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def _inv_call(self, y: Tensor) -> Tensor:
        if not self._cache_size:
            return self._inverse(y)
        if y is not self._cached_x_y[1]:
            self._cached_x_y = self._inverse(y), y
        return self._cached_x_y[0]

    def _call(self, x: Tensor) -> Tensor:
        self._lacks("_call")

    def _inverse(self, y: Tensor) -> Tensor:
        self._lacks("_inverse")

    def _lacks(self, what: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {what}")


class ComparedByValue(Transform):
    """The base of the built-in transforms. Two are equal if their classes and public attributes are."""

    def __eq__(self, other: object) -> bool:
        names = [name for name in vars(self) if not name.startswith("_")]
        return type(other) is type(self) and all(_same(vars(self)[n], vars(other)[n]) for n in names)


def _same(first: Any, second: Any) -> bool:
    equal = first == second
    return bool(equal.all() if isinstance(equal, Tensor) else equal)


def _widened(constraint: constraints.Constraint, event_dim: int) -> constraints.Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra > 0 else constraint


class _InverseTransform(ComparedByValue):
    domain = property(lambda self: self.original.codomain)
    codomain = property(lambda self: self.original.domain)
    bijective = property(lambda self: self.original.bijective)
    sign = property(lambda self: self.original.sign)
    inv = property(lambda self: self.original)

    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self.original = transform

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self.original.with_cache(cache_size).inv

    def _call(self, x: Tensor) -> Tensor:
        return self.original._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.original(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self.original.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Shape) -> Shape:
        return self.original.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.original.forward_shape(shape)


class ComposeTransform(ComparedByValue):
    """Applies `parts` in order."""

    bijective = property(lambda self: all(part.bijective for part in self.parts))
    sign = property(lambda self: math.prod(part.sign for part in self.parts))
    inv = property(lambda self: ComposeTransform([part.inv for part in reversed(self.parts)]))
    codomain = property(lambda self: self.inv.domain)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__()
        self.parts = [part.with_cache(cache_size) for part in parts] if cache_size else list(parts)

    @property
    def domain(self) -> constraints.Constraint:
        event_dim = 0
        for part in reversed(self.parts):
            event_dim = max(event_dim - part.codomain.event_dim, 0) + part.domain.event_dim
        return _widened(self.parts[0].domain, event_dim) if self.parts else constraints.real

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts])

    def _call(self, x: Tensor) -> Tensor:
        return functools.reduce(lambda value, part: part(value), self.parts, x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.inv(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        total, event_dim = None, self.domain.event_dim
        for number, part in enumerate(self.parts, 1):
            result = y if number == len(self.parts) else part(x)
            term = _sum_rightmost(part.log_abs_det_jacobian(x, result), event_dim - part.domain.event_dim)
            total, x = term if total is None else total + term, result
            event_dim += part.codomain.event_dim - part.domain.event_dim
        return constant(x, 0) if total is None else total

    def forward_shape(self, shape: Shape) -> Shape:
        return functools.reduce(lambda sizes, part: part.forward_shape(sizes), self.parts, shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self.inv.forward_shape(shape)


identity_transform = ComposeTransform([])


class IndependentTransform(ComposeTransform):
    """`base_transform`, with more of the last axes counted as one event."""

    domain = property(
        lambda self: constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)
    )
    inv = property(lambda self: IndependentTransform(self.base_transform.inv, self.reinterpreted_batch_ndims))

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = self.parts[0], reinterpreted_batch_ndims

    def with_cache(self, cache_size: int = 1) -> Transform:
        return IndependentTransform(
            self.base_transform.with_cache(cache_size), self.reinterpreted_batch_ndims
        )
