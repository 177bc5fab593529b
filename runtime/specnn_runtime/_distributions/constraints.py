"""Sets in which a distribution's parameters and values must lie."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from specnn_runtime._distributions.utils import diagonal
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.dtypes import finfo
from specnn_runtime._tensor.functions.joining import cat as concatenated
from specnn_runtime._tensor.functions.joining import stack as stacked

_SLACK = 1e-6


class Constraint:
    """A set of values. One value, an event, takes the last `event_dim` axes of a tensor."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Return whether each event in `value` is in the set."""
        raise NotImplementedError(f"{type(self).__name__} does not define check")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__.lstrip('_')}({fields})"


class _Dependent(Constraint):
    """Stands for a set that depends on other parameters. Calling it sets what is known."""

    def __call__(self, **known: Any) -> "_Dependent":
        refined = _Dependent()
        vars(refined).update(vars(self), **known)
        return refined

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot be checked without its distribution")


class dependent_property(property, _Dependent):
    """A property that gives a constraint, and that is a dependent one when read from the class."""

    def __init__(self, fn: Callable[[Any], Any] | None = None, **known: Any) -> None:
        super().__init__(fn)
        vars(self).update(known)
        self._known = known

    def __call__(self, fn: Callable[[Any], Any]) -> "dependent_property":  # type: ignore[override]
        return dependent_property(fn, **self._known)


def is_dependent(constraint: Constraint) -> bool:
    """Whether the set depends on other parameters."""
    return isinstance(constraint, _Dependent)


def _family(
    name: str, test: Callable[..., Tensor], *fields: str, event_dim: int = 0, is_discrete: bool = False
) -> Any:
    """Make the class of the sets for which `test(value, *fields)` holds."""

    def initialise(self: Constraint, *args: Any, **kwargs: Any) -> None:
        given = dict(zip(fields, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(fields) or given.keys() != set(fields):
            raise TypeError(f"{name.lstrip('_')}: expected the arguments ({', '.join(fields)})")
        vars(self).update(given)

    def check(self: Constraint, value: Tensor) -> Tensor:
        return test(value, *(getattr(self, field) for field in fields))

    members = {"event_dim": event_dim, "is_discrete": is_discrete, "__module__": __name__}
    return type(name, (Constraint,), members | {"__init__": initialise, "check": check})


def _all(holds: Tensor, axes: int) -> Tensor:
    return holds.flatten(-axes).all(-1) if axes else holds


def _is_square(value: Tensor) -> Tensor:
    return value.new_full(value.shape[:-2], value.shape[-1] == value.shape[-2]).bool()


def _is_symmetric(value: Tensor) -> Tensor:
    square = value.shape[-1] == value.shape[-2]
    return _all(value.isclose(value.mT, atol=_SLACK), 2) if square else _is_square(value)


def _is_cholesky(value: Tensor) -> Tensor:
    return _all(value.tril() == value, 2) & _all(diagonal(value) > 0, 1)


def _has_unit_rows(value: Tensor) -> Tensor:
    return _all((value.detach().norm(2, -1) - 1).abs() <= 10 * value.shape[-1] * finfo(value.dtype).eps, 1)


def _has_eigenvalues(value: Tensor, test: Callable[[Any], Any]) -> Tensor:
    symmetric = _is_symmetric(value)
    if not symmetric.all():
        return symmetric
    eigenvalues = np.linalg.eigvalsh(value.detach().double().numpy())
    return Tensor._wrap(np.asarray(test(eigenvalues).all(-1)))


_LOW, _HIGH = "lower_bound", "upper_bound"
_Real = _family("_Real", lambda x: ~x.isnan())
_GreaterThan = _family("_GreaterThan", lambda x, low: x > low, _LOW)
_GreaterThanEq = _family("_GreaterThanEq", lambda x, low: x >= low, _LOW)
_LessThan = _family("_LessThan", lambda x, high: x < high, _HIGH)
_Interval = _family("_Interval", lambda x, low, high: (x >= low) & (x <= high), _LOW, _HIGH)
_HalfOpenInterval = _family("_HalfOpenInterval", lambda x, low, high: (x >= low) & (x < high), _LOW, _HIGH)
_Boolean = _family("_Boolean", lambda x: (x == 0) | (x == 1), is_discrete=True)
_IntegerGreaterThan = _family(
    "_IntegerGreaterThan", lambda x, low: (x % 1 == 0) & (x >= low), _LOW, is_discrete=True
)
_IntegerInterval = _family(
    "_IntegerInterval",
    lambda x, low, high: (x % 1 == 0) & (x >= low) & (x <= high),
    _LOW,
    _HIGH,
    is_discrete=True,
)
_OneHot = _family(
    "_OneHot", lambda x: _all((x == 0) | (x == 1), 1) & (x.sum(-1) == 1), event_dim=1, is_discrete=True
)
_Multinomial = _family(
    "_Multinomial",
    lambda x, high: _all(x >= 0, 1) & (x.sum(-1) <= high),
    _HIGH,
    event_dim=1,
    is_discrete=True,
)
_Simplex = _family("_Simplex", lambda x: _all(x >= 0, 1) & ((x.sum(-1) - 1).abs() < _SLACK), event_dim=1)
_Square = _family("_Square", _is_square, event_dim=2)
_Symmetric = _family("_Symmetric", _is_symmetric, event_dim=2)
_LowerTriangular = _family("_LowerTriangular", lambda x: _all(x.tril() == x, 2), event_dim=2)
_LowerCholesky = _family("_LowerCholesky", _is_cholesky, event_dim=2)
_CorrCholesky = _family("_CorrCholesky", lambda x: _is_cholesky(x) & _has_unit_rows(x), event_dim=2)
_PositiveDefinite = _family("_PositiveDefinite", lambda x: _has_eigenvalues(x, lambda e: e > 0), event_dim=2)
_PositiveSemidefinite = _family(
    "_PositiveSemidefinite", lambda x: _has_eigenvalues(x, lambda e: e >= 0), event_dim=2
)


class independent(Constraint):
    """`base_constraint`, with more of the last axes counted as one event."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Tensor) -> Tensor:
        if value.ndim < self.event_dim:
            raise ValueError(f"expected a value of at least {self.event_dim} axes, got {value.ndim}")
        return _all(self.base_constraint.check(value), self.reinterpreted_batch_ndims)


class MixtureSameFamilyConstraint(Constraint):
    """What lies in all of a mixture's components, which are the last batch axis of `base_constraint`."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)


class stack(Constraint):
    """One constraint for each slice along `dim`."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)
        self.event_dim += self.event_dim + dim < 0

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.unbind(self.dim), strict=True)
        return stacked([part.check(piece) for part, piece in pairs], self.dim)


class cat(Constraint):
    """One constraint for each run of `lengths` along `dim`."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None
    ) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)
        self.is_discrete = any(part.is_discrete for part in self.cseq)
        self.event_dim = max(part.event_dim for part in self.cseq)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return concatenated([part.check(piece) for part, piece in pairs], self.dim)


greater_than, greater_than_eq, less_than = _GreaterThan, _GreaterThanEq, _LessThan
interval, half_open_interval = _Interval, _HalfOpenInterval
integer_interval, multinomial = _IntegerInterval, _Multinomial
dependent = _Dependent()
real = _Real()
real_vector = independent(real, 1)
positive = _GreaterThan(0.0)
nonnegative = _GreaterThanEq(0.0)
unit_interval = _Interval(0.0, 1.0)
boolean = _Boolean()
nonnegative_integer = _IntegerGreaterThan(0)
positive_integer = _IntegerGreaterThan(1)
one_hot = _OneHot()
simplex = _Simplex()
square = _Square()
symmetric = _Symmetric()
lower_triangular = _LowerTriangular()
lower_cholesky = _LowerCholesky()
corr_cholesky = _CorrCholesky()
positive_definite = _PositiveDefinite()
positive_semidefinite = _PositiveSemidefinite()
