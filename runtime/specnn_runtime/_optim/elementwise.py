"""The base of the optimisers whose update is a few lines of Tensor arithmetic."""

from typing import Any

import numpy as np

from specnn_runtime._optim.stepping import PerParameterOptimizer
from specnn_runtime._tensor import Tensor

Group = dict[str, Any]


class ElementwiseOptimizer(PerParameterOptimizer):
    """Counts steps, makes the state, and applies `maximize` and `weight_decay`.

    A subclass defines `_initial_state` and `_advance`. A complex number is two real ones to it.
    """

    _other_shapes = frozenset({"step", "eta", "mu", "mu_product"})

    def _initial_state(self, group: Group) -> dict[str, float]:
        """The value that each piece of state starts from. Those in `_other_shapes` are single numbers."""
        raise NotImplementedError

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        raise NotImplementedError

    def _state_of(self, param: Tensor, group: Group) -> dict[str, Any]:
        state = self.state[param]
        self._counter(state)
        for name, value in self._initial_state(group).items():
            if name in self._other_shapes and not isinstance(state.get(name), Tensor):
                state[name] = Tensor._wrap(np.array(state.get(name, value), np.float32))
            elif name not in state:
                state[name] = param.new_empty(param.shape)
                as_real(state[name]).fill_(value)
        return state

    def _update(self, param: Tensor, group: Group) -> None:
        assert param.grad is not None
        state = self._state_of(param, group)
        weights, gradient = as_real(param), as_real(-param.grad if group["maximize"] else param.grad)
        group = group | {"lr": float(group["lr"])}
        if group.get("weight_decay") and group.get("decoupled_weight_decay"):
            weights.mul_(1 - group["lr"] * group["weight_decay"])
        elif group.get("weight_decay"):
            gradient = gradient.add(weights, alpha=group["weight_decay"])
        step = state["step"].add_(1).item()
        self._advance(
            weights, gradient, step, group, **{n: as_real(state[n]) for n in self._initial_state(group)}
        )
        param._bump_version()


def as_real(tensor: Tensor) -> Tensor:
    array = tensor._array
    return Tensor._wrap(array[..., None].view(array.real.dtype)) if array.dtype.kind == "c" else tensor
