"""SGD, Adam, AdamW and RMSprop, with torch's arguments, formulas and state names."""

import math
from typing import Any

from specnn_runtime._kernels import optimizers as kernels
from specnn_runtime._optim.fused import FusedOptimizer
from specnn_runtime._optim.optimizer import Params
from specnn_runtime._optim.stepping import settings_among
from specnn_runtime._tensor import Tensor


def _sign(group: dict[str, Any]) -> float:
    return -1.0 if group["maximize"] else 1.0


class SGD(FusedOptimizer):
    """Stochastic gradient descent, with optional momentum."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError(
                f"SGD: nesterov needs momentum > 0 and dampening = 0, got {momentum} and {dampening}"
            )
        super().__init__(params, settings_among(locals()))

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        momentum = float(group["momentum"])
        state = self.state[param] if momentum else {}
        self._run(
            kernels.sgd, param, state, {"momentum_buffer": momentum != 0},
            _sign(group), float(group["weight_decay"]), float(group["lr"]), momentum,
            1 - float(group["dampening"]), state.get("momentum_buffer") is None, bool(group["nesterov"]),
        )  # fmt: skip


class Adam(FusedOptimizer):
    """Adam: steps along the mean gradient, scaled by its root mean square."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        state = self.state[param]
        counter = self._counter(state)
        step = counter.item() + 1
        lr, decay, amsgrad = float(group["lr"]), float(group["weight_decay"]), bool(group["amsgrad"])
        beta1, beta2 = map(float, group["betas"])
        decay, shrink = (0.0, 1 - lr * decay) if self._decouples(group) else (decay, 1.0)
        self._run(
            kernels.adam, param, state, {"exp_avg": True, "exp_avg_sq": True, "max_exp_avg_sq": amsgrad},
            _sign(group), decay, shrink, beta1, beta2,
            lr / (1 - beta1**step), 1 / math.sqrt(1 - beta2**step), float(group["eps"]), amsgrad,
        )  # fmt: skip
        counter[()] = step

    def _decouples(self, group: dict[str, Any]) -> bool:
        return group["decoupled_weight_decay"]


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, instead of adding to the gradient."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **settings_among(locals()), decoupled_weight_decay=True)

    def _decouples(self, group: dict[str, Any]) -> bool:
        # Even after loading the state of a plain Adam.
        return True


class RMSprop(FusedOptimizer):
    """RMSprop: steps along the gradient, scaled by its root mean square."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        state = self.state[param]
        counter = self._counter(state)
        momentum, centered = float(group["momentum"]), bool(group["centered"])
        self._run(
            kernels.rmsprop, param, state,
            {"square_avg": True, "momentum_buffer": momentum > 0, "grad_avg": centered},
            _sign(group), float(group["weight_decay"]), float(group["lr"]), float(group["alpha"]),
            float(group["eps"]), momentum, centered,
        )  # fmt: skip
        counter[()] = counter.item() + 1
