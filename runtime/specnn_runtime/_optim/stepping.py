"""What the built-in optimisers share: checking settings and state, and visiting each parameter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._optim.optimizer import Optimizer, Params
from specnn_runtime._tensor import Tensor, enable_grad, no_grad

_NOT_NEGATIVE = ("lr", "eps", "weight_decay", "momentum", "alpha", "lr_decay", "momentum_decay")
_UNSUPPORTED = ("differentiable", "capturable")


def settings_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the group settings among a constructor's arguments."""
    return {key: value for key, value in arguments.items() if key not in ("self", "params", "__class__")}


class PerParameterOptimizer(Optimizer):
    """An optimiser that updates each parameter by itself.

    `foreach` and `fused` choose among torch's implementations of the same update, so any value is right.
    """

    # State that does not have its parameter's shape.
    _other_shapes = frozenset({"step"})

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self._check_settings(defaults)
        super().__init__(params, defaults)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Start optimising `param_group["params"]`, with the group's own settings."""
        if isinstance(param_group, dict):
            self._check_settings(self.defaults | param_group)
        super().add_param_group(param_group)

    @no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient. `closure` recomputes the loss, which is returned."""
        loss = None if closure is None else enable_grad()(closure)()
        for group in self.param_groups:
            for param in group["params"]:
                if param._grad is not None:
                    self._update(param, group)
        return loss

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        raise NotImplementedError

    def _check_settings(self, settings: dict[str, Any]) -> None:
        name = type(self).__name__
        for key in _NOT_NEGATIVE:
            if key in settings and not float(settings[key]) >= 0:
                raise ValueError(f"{name}: {key} must not be negative, got {settings[key]}")
        betas = settings.get("betas", (0, 0))
        if len(betas) != 2 or not all(0 <= beta < 1 for beta in betas):
            raise ValueError(f"{name}: betas must be two numbers in [0, 1), got {betas}")
        for key in _UNSUPPORTED:
            if settings.get(key):
                raise NotImplementedError(f"{name}: {key}=True is not supported")

    def _check_state(self, param: Tensor, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name not in self._other_shapes and isinstance(value, Tensor) and value.shape != param.shape:
                raise ValueError(
                    f"{type(self).__name__}.load_state_dict: {name} has shape {list(value.shape)}, "
                    f"but its parameter has {list(param.shape)}"
                )

    def _counter(self, state: dict[str, Any]) -> Array:
        """Return the array that counts a parameter's steps. torch keeps it as a tensor, once as a number."""
        counter = state.get("step", 0)
        if not isinstance(counter, Tensor):
            counter = state["step"] = Tensor._wrap(np.array(counter, np.float32))
        return counter._array
