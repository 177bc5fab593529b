"""For each constraint, a transform from unconstrained numbers into it."""

import functools
from collections.abc import Callable
from typing import Any

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.pointwise_transforms import AffineTransform, ExpTransform, SigmoidTransform
from specnn_runtime._distributions.shaped_transforms import (
    CatTransform,
    CorrCholeskyTransform,
    LowerCholeskyTransform,
    PositiveDefiniteTransform,
    SoftmaxTransform,
    StackTransform,
    StickBreakingTransform,
)
from specnn_runtime._distributions.transform import (
    ComposeTransform,
    IndependentTransform,
    Transform,
    identity_transform,
)
from specnn_runtime._tensor import Tensor

Factory = Callable[[Any], Transform]


class ConstraintRegistry:
    """Called with a constraint, it returns the transform that is registered for its class."""

    def __init__(self) -> None:
        self._factories: dict[type, Factory] = {}

    def register(self, constraint: Any, factory: Factory | None = None) -> Any:
        """Use `factory(constraint)` for a class of constraints. Without `factory`, this is a decorator."""
        if factory is None:
            return functools.partial(self.register, constraint)
        kind = constraint if isinstance(constraint, type) else type(constraint)
        if not issubclass(kind, constraints.Constraint):
            raise TypeError(f"register: expected a Constraint or a class of them, got {constraint!r}")
        self._factories[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._factories:
            raise NotImplementedError(f"no transform is registered for {constraint}")
        return self._factories[type(constraint)](constraint)


def _then_affine(first: Transform, loc: Any, scale: Any) -> Transform:
    is_identity = not isinstance(loc, Tensor) and not isinstance(scale, Tensor) and (loc, scale) == (0, 1)
    return first if is_identity else ComposeTransform([first, AffineTransform(loc, scale)])


def _above(bounds: Any) -> Transform:
    return _then_affine(ExpTransform(), bounds.lower_bound, 1)


def _between(bounds: Any) -> Transform:
    return _then_affine(SigmoidTransform(), bounds.lower_bound, bounds.upper_bound - bounds.lower_bound)


def _registry(own: dict[Any, Factory]) -> ConstraintRegistry:
    registry = ConstraintRegistry()
    shared: dict[Any, Factory] = {
        constraints.real: lambda _: identity_transform,
        constraints.greater_than: _above,
        constraints.greater_than_eq: _above,
        constraints.less_than: lambda bounds: _then_affine(ExpTransform(), bounds.upper_bound, -1),
        constraints.interval: _between,
        constraints.half_open_interval: _between,
        constraints.corr_cholesky: lambda _: CorrCholeskyTransform(),
        constraints.independent: lambda whole: IndependentTransform(
            registry(whole.base_constraint), whole.reinterpreted_batch_ndims
        ),
        constraints.cat: lambda whole: CatTransform(map(registry, whole.cseq), whole.dim, whole.lengths),
        constraints.stack: lambda whole: StackTransform(map(registry, whole.cseq), whole.dim),
    }
    for constraint, factory in (shared | own).items():
        registry.register(constraint, factory)
    return registry


# One to one, with a Jacobian: for densities.
biject_to = _registry({constraints.simplex: lambda _: StickBreakingTransform()})
# Perhaps many to one, but simpler: for optimising.
transform_to = _registry(
    {
        constraints.simplex: lambda _: SoftmaxTransform(),
        constraints.lower_cholesky: lambda _: LowerCholeskyTransform(),
        constraints.positive_definite: lambda _: PositiveDefiniteTransform(),
        constraints.positive_semidefinite: lambda _: PositiveDefiniteTransform(),
    }
)
