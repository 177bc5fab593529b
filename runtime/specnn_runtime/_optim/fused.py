"""What the built-in optimisers share: checking settings and state, and launching one kernel per tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._kernels.optimizers import BLOCK
from specnn_runtime._native import Array, Kernel, dense, empty, launch
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._operators.large.copying import copy_to, widened
from specnn_runtime._optim.optimizer import Optimizer, Params
from specnn_runtime._tensor import Tensor, enable_grad, no_grad
from specnn_runtime._tensor.writing import require_writable

_NOT_NEGATIVE = ("lr", "eps", "weight_decay", "momentum", "alpha")
_UNSUPPORTED = ("differentiable", "capturable")


class FusedOptimizer(Optimizer):
    """An optimiser whose update of one parameter is a single kernel.

    `foreach` and `fused` choose among torch's implementations of the same update, so any value is right.
    """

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
        for key in _UNSUPPORTED:
            if settings.get(key):
                raise NotImplementedError(f"{name}: {key}=True is not supported")

    def _check_state(self, param: Tensor, state: dict[str, Any]) -> None:
        for name, value in state.items():
            if name != "step" and isinstance(value, Tensor) and value.shape != param.shape:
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

    def _run(
        self, update: Kernel, param: Tensor, state: dict[str, Any], wanted: dict[str, bool], *settings: Any
    ) -> None:
        """Launch `update` on a parameter, its gradient, the state named in `wanted`, and `settings`.

        Wanted state starts as zeros. The parameter stands in for the rest, which the kernel leaves alone.
        """
        weights = param._array
        if not is_inexact(weights.dtype):
            raise RuntimeError(
                f"{type(self).__name__}: expected floating-point parameters, got {param.dtype}"
            )
        copies: list[tuple[Array, Array]] = []
        arrays = [self._flat("the parameter", param, weights, copies)]
        arrays.append(self._flat("the gradient", param._grad, weights, None))
        for name, needed in wanted.items():
            if needed and state.get(name) is None:
                state[name] = Tensor._wrap(empty(weights.shape, weights.dtype))
                state[name]._array.fill(0)
            arrays.append(self._flat(name, state[name], weights, copies) if needed else arrays[0])
        launch(update, -(-arrays[0].size // BLOCK), *arrays, *settings, work=weights.size * len(arrays))
        for original, copy in copies:
            copy_to(original, copy)
        param._bump_version()

    def _flat(self, name: str, tensor: Any, like: Array, copies: list[tuple[Array, Array]] | None) -> Array:
        """Return a tensor as a kernel takes it. If it is to be written and is copied, note it in `copies`."""
        array = tensor._array
        if array.shape != like.shape or array.dtype != like.dtype:
            raise RuntimeError(
                f"{type(self).__name__}: {name} is {array.dtype} of shape {list(array.shape)}, "
                f"but the parameter is {like.dtype} of shape {list(like.shape)}"
            )
        if array.flags.carray and array.dtype.char in "fd":
            return array.ravel()
        # The parts of a complex number are updated as two real ones, and half precision in float32.
        array = array[..., None].view(array.real.dtype) if array.dtype.kind == "c" else array
        copy = dense(widened(array))
        if copies is not None:
            require_writable(f"{type(self).__name__}: {name}", tensor, False)
            copies.append((array, copy))
        return copy.ravel()
