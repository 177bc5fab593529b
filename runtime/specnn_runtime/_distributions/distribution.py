"""The base classes of distributions."""

# ruff: noqa: RUF012 - as in torch, `arg_constraints` is a plain dict on the class.

from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from specnn_runtime._distributions import constraints
from specnn_runtime._distributions.utils import _sum_rightmost, as_tensors
from specnn_runtime._tensor import Size, Tensor, enable_grad, no_grad
from specnn_runtime._tensor.autograd import grad
from specnn_runtime._tensor.dispatching import check_values

Shape = Sequence[int]
TensorOrNumber = Tensor | float


class Distribution:
    """A batch of distributions. A sample's shape is `sample_shape + batch_shape + event_shape`.

    Unless `validate_args` is False, parameters are checked against `arg_constraints`, and values against
    `support`.
    """

    has_rsample: Any = False
    has_enumerate_support: Any = False
    arg_constraints: Any = {}
    support: Any = None
    _validate_args = __debug__

    mean: Any = property(lambda self: self._lacks("mean"))
    mode: Any = property(lambda self: self._lacks("mode"))
    variance: Any = property(lambda self: self._lacks("variance"))
    stddev: Any = property(lambda self: self.variance.sqrt())
    batch_shape: Any = property(lambda self: self._batch_shape)
    event_shape: Any = property(lambda self: self._event_shape)

    def __init__(
        self, batch_shape: Shape = (), event_shape: Shape = (), validate_args: bool | None = None
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        for name, constraint in self.arg_constraints.items() if self._validate_args else ():
            is_stored = name in vars(self) or isinstance(getattr(type(self), name, None), property)
            if is_stored and not constraints.is_dependent(constraint):
                self._require_within(constraint, name, getattr(self, name))
        super().__init__()

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Choose whether distributions check their parameters and values, unless they are told."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected a bool, got {value!r}")
        Distribution._validate_args = value

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """Return this distribution over a larger batch, with views of its parameters."""
        self._lacks("expand")

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw, with no gradient."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """Draw as a differentiable function of the parameters."""
        self._lacks("rsample")

    def log_prob(self, value: Tensor) -> Tensor:
        """Return the logarithm of the density, or of the mass, at `value`."""
        if self._validate_args:
            self._validate_sample(value)
        return self._log_prob(value if isinstance(value, Tensor) else as_tensors(value)[0])

    def cdf(self, value: Tensor) -> Tensor:
        """Return the probability of at most `value`."""
        if self._validate_args:
            self._validate_sample(value)
        return self._cdf(value)

    def icdf(self, value: Tensor) -> Tensor:
        """Return the quantile at the probability `value`."""
        self._lacks("icdf")

    def enumerate_support(self, expand: bool = True) -> Tensor:
        """Return every possible value along a new first axis. Without `expand`, batch axes have size 1."""
        values = self._possible_values()
        values = values.view(-1, *[1] * len(self.batch_shape), *self.event_shape)
        return values.expand(-1, *self.batch_shape, *self.event_shape) if expand else values

    def entropy(self) -> Tensor:
        """Return the entropy in nats."""
        self._lacks("entropy")

    def perplexity(self) -> Tensor:
        """Return the exponential of the entropy."""
        return self.entropy().exp()

    def __repr__(self) -> str:
        stored = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        fields = (f"{name}: {value if value.numel() == 1 else value.shape}" for name, value in stored.items())
        return f"{type(self).__name__}({', '.join(fields)})"

    def _log_prob(self, value: Tensor) -> Tensor:
        self._lacks("log_prob")

    def _cdf(self, value: Tensor) -> Tensor:
        self._lacks("cdf")

    def _possible_values(self) -> Tensor:
        self._lacks("enumerate_support")

    def _lacks(self, what: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not define {what}")

    def _extended_shape(self, sample_shape: Shape = ()) -> Size:
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    def _require_within(self, constraint: constraints.Constraint, name: str, value: Tensor) -> None:
        check_values(_require_all, constraint.check(value), type(self).__name__, name, _described(constraint))

    def _validate_sample(self, value: Tensor) -> None:
        owner, expected = type(self).__name__, self._extended_shape()
        if not isinstance(value, Tensor):
            raise ValueError(f"{owner}: the value must be a Tensor, got {type(value).__name__}")
        pairs = zip(reversed(value.shape), reversed(expected), strict=False)
        broadcasts = all(given == wanted or 1 in (given, wanted) for given, wanted in pairs)
        if not broadcasts or value.shape[value.ndim - len(self._event_shape) :] != self._event_shape:
            raise ValueError(
                f"{owner}: a value of shape {list(value.shape)} does not fit batch_shape "
                f"{list(self._batch_shape)} and event_shape {list(self._event_shape)}"
            )
        if self.support is not None:
            self._require_within(self.support, "the value", value)

    def _get_checked_instance(self, cls: Any, _instance: Any = None) -> Any:
        """The object for `expand` to fill in. A subclass with its own constructor must bring one."""
        if _instance is None and type(self).__init__ is not cls.__init__:
            self._lacks("expand, which it needs since it has its own __init__")
        return object.__new__(type(self)) if _instance is None else _instance


class ExponentialFamily(Distribution):
    """Derives its entropy and KL divergence from what a subclass defines.

    That is `_natural_params`, `_log_normalizer` and `_mean_carrier_measure`.
    """

    _natural_params: Any = property(lambda self: self._lacks("_natural_params"))
    _mean_carrier_measure: Any = property(lambda self: self._lacks("_mean_carrier_measure"))

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        self._lacks("_log_normalizer")

    def entropy(self) -> Tensor:
        return self._tangent_plane([0] * len(self._natural_params)) - self._mean_carrier_measure

    def _tangent_plane(self, point: Sequence[Any]) -> Tensor:
        """The plane that touches the log normaliser at this distribution, evaluated at `point`."""
        with enable_grad():
            own = [
                p.clone() if p.requires_grad else p.detach().requires_grad_() for p in self._natural_params
            ]
            height = self._log_normalizer(*own)
            slopes = grad(height.sum(), own, create_graph=True)
        for start, end, slope in zip(own, point, slopes, strict=True):
            height = height + _sum_rightmost((end - start) * slope, start.ndim - len(self.batch_shape))
        return height


class Parametric(Distribution):
    """The base of the built-in distributions, which keep their constructor's arguments and so can expand."""

    # Arguments that are not in `arg_constraints`, and so are kept as they are.
    _settings: ClassVar[tuple[str, ...]] = ()

    def _keep(self, **parameters: Any) -> Size:
        """Store the parameters that are not None, broadcast over one batch shape, and return that."""
        self._given = [name for name, value in parameters.items() if value is not None]
        tensors = dict(zip(self._given, as_tensors(*map(parameters.get, self._given)), strict=True))
        batches = []
        for name, tensor in tensors.items():
            if tensor.ndim < (event_dim := self.arg_constraints[name].event_dim):
                raise ValueError(f"{type(self).__name__}: {name} needs at least {event_dim} axes")
            batches.append(tensor.shape[: tensor.ndim - event_dim])
        try:
            batch_shape = Size(np.broadcast_shapes(*batches))
        except ValueError:
            shapes = ", ".join(f"{name} {list(tensor.shape)}" for name, tensor in tensors.items())
            raise RuntimeError(f"{type(self).__name__}: the shapes do not broadcast: {shapes}") from None
        vars(self).update({name: self._expanded(name, value, batch_shape) for name, value in tensors.items()})
        return batch_shape

    def _require_one(self, **alternatives: Any) -> None:
        if sum(value is not None for value in alternatives.values()) != 1:
            raise ValueError(f"{type(self).__name__}: give exactly one of {', '.join(alternatives)}")

    def _expanded(self, name: str, tensor: Tensor, batch_shape: Shape) -> Tensor:
        shape = (*batch_shape, *tensor.shape[tensor.ndim - self.arg_constraints[name].event_dim :])
        return tensor if tensor.shape == shape else tensor.expand(shape)

    def _arguments_over(self, batch_shape: Shape) -> dict[str, Any]:
        expanded = {name: self._expanded(name, getattr(self, name), batch_shape) for name in self._given}
        return expanded | {name: getattr(self, name) for name in self._settings}

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        built_in: Any = next(cls for cls in type(self).__mro__ if _has_built_in_constructor(cls))
        new = self._get_checked_instance(built_in, _instance)
        built_in.__init__(new, **self._arguments_over(batch_shape), validate_args=False)
        new._validate_args = self._validate_args
        return new


def _described(constraint: constraints.Constraint) -> str:
    fields = (f"{name}={value}" for name, value in vars(constraint).items() if isinstance(value, int | float))
    inner = getattr(constraint, "base_constraint", None)
    return _described(inner) if inner else f"{type(constraint).__name__.lstrip('_')}({', '.join(fields)})"


def _require_all(holds: np.ndarray, owner: str, name: str, wanted: str) -> None:
    if not holds.all():
        place = f" at {np.argwhere(~holds)[0].tolist()}" if holds.ndim else ""
        raise ValueError(f"{owner}: {name} must lie in {wanted}, but does not{place}")


def _has_built_in_constructor(cls: type) -> bool:
    return getattr(vars(cls).get("__init__"), "__module__", "").startswith(__name__.rpartition(".")[0])
