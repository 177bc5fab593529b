"""Adamax, NAdam and RAdam, with torch's arguments, formulas and state names."""

import math

from specnn_runtime._optim.elementwise import ElementwiseOptimizer, Group
from specnn_runtime._optim.optimizer import Params
from specnn_runtime._optim.stepping import settings_among
from specnn_runtime._tensor import Tensor

# Below this length of its moving average, RAdam does not trust the variance.
_LEAST_LENGTH = 5


def _moments(gradient: Tensor, group: Group, state: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """Update and return the moving averages of the gradient and of its square."""
    beta1, beta2 = group["betas"]
    return state["exp_avg"].lerp_(gradient, 1 - beta1), state["exp_avg_sq"].lerp_(
        gradient.square(), 1 - beta2
    )


class Adamax(ElementwiseOptimizer):
    """Adam scaled by the largest recent gradient, instead of by their root mean square."""

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_inf": 0}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        beta1, beta2 = group["betas"]
        mean, largest = state["exp_avg"].lerp_(gradient, 1 - beta1), state["exp_inf"]
        largest.copy_((largest * beta2).maximum(gradient.abs() + group["eps"]))
        weights.addcdiv_(mean, largest, value=-group["lr"] / (1 - beta1**step))


class NAdam(ElementwiseOptimizer):
    """Adam with Nesterov's momentum."""

    def __init__(
        self,
        params: Params,
        lr: float = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"mu_product": 1, "exp_avg": 0, "exp_avg_sq": 0}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        beta1, beta2 = group["betas"]
        now, ahead = (beta1 * (1 - 0.96 ** (t * group["momentum_decay"]) / 2) for t in (step, step + 1))
        product = state["mu_product"].mul_(now).item()
        mean, square = _moments(gradient, group, state)
        scale = (square / (1 - beta2**step)).sqrt_().add_(group["eps"])
        direction = (gradient * ((1 - now) / (1 - product))).add_(mean, alpha=ahead / (1 - product * ahead))
        weights.addcdiv_(direction, scale, value=-group["lr"])


class RAdam(ElementwiseOptimizer):
    """Rectified Adam: plain momentum until the variance is known well enough, which replaces a warm-up."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"exp_avg": 0, "exp_avg_sq": 0}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        beta1, beta2 = group["betas"]
        mean, square = _moments(gradient, group, state)
        rate, correction = group["lr"] / (1 - beta1**step), 1 - beta2**step
        limit = 2 / (1 - beta2) - 1
        length = limit - 2 * step * beta2**step / correction
        if length <= _LEAST_LENGTH:
            weights.sub_(mean, alpha=rate)
            return
        rectifier = (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        weights.addcdiv_(
            mean, square.sqrt().add_(group["eps"]), value=-rate * math.sqrt(rectifier * correction)
        )


class SparseAdam(ElementwiseOptimizer):
    """Refuses: it is for sparse gradients, which specnn does not have."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("SparseAdam: specnn has no sparse tensors; use Adam with dense gradients")
