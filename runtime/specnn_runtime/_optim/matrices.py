"""Adafactor and Muon, which treat a parameter as a matrix."""

import math
from typing import Any

from specnn_runtime._optim.optimizer import Params
from specnn_runtime._optim.stepping import PerParameterOptimizer, settings_among
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.dtypes import finfo


def _real_gradient(optimizer: object, param: Tensor) -> Tensor:
    if param.grad is None or not param.is_floating_point():
        raise RuntimeError(
            f"{type(optimizer).__name__}: expected real floating-point numbers, got {param.dtype}"
        )
    return param.grad


def _root_mean_square(tensor: Tensor) -> float:
    return float(tensor.norm()) / math.sqrt(max(tensor.numel(), 1))


class Adafactor(PerParameterOptimizer):
    """Keeps a matrix's mean square gradient as one row and one column, and sizes steps by the weights."""

    _other_shapes = frozenset({"step", "row_var", "col_var"})

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _check_settings(self, settings: dict[str, Any]) -> None:
        for eps in settings["eps"]:
            super()._check_settings(settings | {"eps": eps or 0})
        if settings["beta2_decay"] > 0 or settings["d"] < 1:
            raise ValueError(
                f"Adafactor: expected beta2_decay <= 0 and d >= 1, "
                f"got {settings['beta2_decay']} and {settings['d']}"
            )

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        gradient, state, lr = _real_gradient(self, param), self.state[param], float(group["lr"])
        self._counter(state)
        step = state["step"].add_(1).item()
        floor, least_scale = group["eps"]
        floor = finfo(param.dtype).eps if floor is None else floor

        def averaged(name: str, value: Tensor) -> Tensor:
            return state.setdefault(name, value.new_zeros(value.shape)).lerp_(
                value, step ** group["beta2_decay"]
            )

        square = gradient.square()
        if param.ndim > 1:
            rows = averaged("row_var", square.mean(-1, keepdim=True))
            columns = averaged("col_var", square.mean(-2, keepdim=True))
            variance = rows * columns / rows.mean(-2, keepdim=True).clamp_min(floor)
        else:
            variance = averaged("variance", square)
        update = variance.clamp_min(floor**2).rsqrt_().mul_(gradient)
        rate = max(least_scale, _root_mean_square(param)) * min(lr, step**-0.5)
        rate /= max(1.0, _root_mean_square(update) / group["d"])
        param.mul_(1 - lr * group["weight_decay"]).add_(update, alpha=rate if group["maximize"] else -rate)


class Muon(PerParameterOptimizer):
    """Steps along the orthogonal matrix nearest to the momentum. It is for matrices only."""

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        super().__init__(params, settings_among(locals()))

    def _check_settings(self, settings: dict[str, Any]) -> None:
        super()._check_settings(settings)
        if (name := settings["adjust_lr_fn"]) not in (None, "original", "match_rms_adamw"):
            raise ValueError(f"Muon: adjust_lr_fn must be 'original' or 'match_rms_adamw', got {name!r}")

    def _check_new(self, params: list[Any]) -> None:
        super()._check_new(params)
        for param in params:
            if param.ndim != 2:
                raise ValueError(f"Muon: expected matrices, got a parameter of shape {list(param.shape)}")

    def _update(self, param: Tensor, group: dict[str, Any]) -> None:
        gradient, state, lr = _real_gradient(self, param), self.state[param], float(group["lr"])
        if "momentum_buffer" not in state:
            state["momentum_buffer"] = gradient.new_zeros(gradient.shape)
        mean = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
        direction = gradient.lerp(mean, group["momentum"]) if group["nesterov"] else mean
        rows, columns = param.shape
        update = (
            _orthogonalised(direction.T, group).T if rows > columns else _orthogonalised(direction, group)
        )
        like_adam = group["adjust_lr_fn"] == "match_rms_adamw"
        scale = 0.2 * math.sqrt(max(rows, columns)) if like_adam else math.sqrt(max(1, rows / columns))
        param.mul_(1 - lr * group["weight_decay"]).sub_(update, alpha=lr * scale)


def _orthogonalised(wide: Tensor, group: dict[str, Any]) -> Tensor:
    """Push every singular value towards 1, by the Newton-Schulz iteration of an odd polynomial."""
    linear, cubic, quintic = group["ns_coefficients"]
    wide = wide / wide.norm().clamp_min(group["eps"])
    for _ in range(group["ns_steps"]):
        gram = wide @ wide.T
        wide = linear * wide + (cubic * gram + quintic * (gram @ gram)) @ wide
    return wide
