"""Adadelta, Adagrad, ASGD and Rprop, with torch's arguments, formulas and state names."""

from specnn_runtime._optim.elementwise import ElementwiseOptimizer, Group
from specnn_runtime._optim.optimizer import Params
from specnn_runtime._optim.stepping import settings_among
from specnn_runtime._tensor import Tensor


class Adadelta(ElementwiseOptimizer):
    """Scales the gradient by the ratio of recent steps to recent gradients."""

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Adadelta: rho must be in [0, 1], got {rho}")
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"square_avg": 0, "acc_delta": 0}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        square = state["square_avg"].lerp_(gradient.square(), 1 - group["rho"])
        delta = ((state["acc_delta"] + group["eps"]) / (square + group["eps"])).sqrt_().mul_(gradient)
        state["acc_delta"].lerp_(delta.square(), 1 - group["rho"])
        weights.sub_(delta, alpha=group["lr"])


class Adagrad(ElementwiseOptimizer):
    """Scales the gradient by the root of the sum of all its squares so far."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if initial_accumulator_value < 0:
            raise ValueError(
                f"Adagrad: initial_accumulator_value must not be negative, got {initial_accumulator_value}"
            )
        super().__init__(params, settings_among(locals()))
        for group in self.param_groups:
            for param in group["params"]:
                self._state_of(param, group)

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"sum": group["initial_accumulator_value"]}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        scale = state["sum"].addcmul_(gradient, gradient).sqrt().add_(group["eps"])
        weights.addcdiv_(gradient, scale, value=-group["lr"] / (1 + (step - 1) * group["lr_decay"]))


class ASGD(ElementwiseOptimizer):
    """Gradient descent that keeps, as `ax`, the average of the weights from step `t0` on."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"eta": group["lr"], "mu": 1, "ax": 0}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        rate = state["eta"].item()
        weights.mul_(1 - group["lambd"] * rate).sub_(gradient, alpha=rate)
        state["ax"].lerp_(weights, state["mu"].item())
        state["eta"].fill_(group["lr"] / (1 + group["lambd"] * group["lr"] * step) ** group["alpha"])
        state["mu"].fill_(1 / max(1, step - group["t0"]))


class Rprop(ElementwiseOptimizer):
    """Gives each weight a step size, which grows while its gradient keeps its sign."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Rprop: etas must be a number in (0, 1) and one above 1, got {etas}")
        super().__init__(params, settings_among(locals()))

    def _initial_state(self, group: Group) -> dict[str, float]:
        return {"prev": 0, "step_size": group["lr"]}

    def _advance(self, weights: Tensor, gradient: Tensor, step: float, group: Group, **state: Tensor) -> None:
        shrink, grow = group["etas"]
        agreement = gradient * state["prev"]
        factor = agreement.new_ones(agreement.shape).masked_fill_(agreement > 0, grow)
        size = (
            state["step_size"].mul_(factor.masked_fill_(agreement < 0, shrink)).clamp_(*group["step_sizes"])
        )
        # After a change of sign, the weight rests for one step.
        state["prev"].copy_(gradient.masked_fill(agreement < 0, 0))
        weights.addcmul_(state["prev"].sign(), size, value=-1)
