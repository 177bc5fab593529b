"""A weight as a length times a direction: as a parametrization, and in the older form with a hook."""

from dataclasses import dataclass
from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.utils.parametrize import register_parametrization
from specnn_runtime._nn.utils.recomputed import Recomputed, parameter_of
from specnn_runtime._tensor import Parameter, Tensor
from specnn_runtime._tensor.functions.operands import axis_of


def _lengths(weight: Tensor, dim: int | None) -> Tensor:
    """The norm of each slice along `dim`. As in torch, -1 means the whole weight, like None."""
    if dim is None or dim == -1:
        return weight.norm()
    others = [axis for axis in range(weight.ndim) if axis != axis_of(dim, weight.ndim)]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


class _WeightNorm(Module):
    def __init__(self, dim: int | None) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, length: Tensor, direction: Tensor) -> Tensor:
        return direction * (length / _lengths(direction, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _lengths(weight, self.dim), weight


@dataclass
class _RenameOldKeys:
    name: str

    def __call__(self, module: Module, state: dict[str, Any], prefix: str, *_: Any) -> None:
        old = [f"{prefix}{self.name}_{part}" for part in "gv"]
        if all(key in state for key in old):
            for number, key in enumerate(old):
                state[f"{prefix}parametrizations.{self.name}.original{number}"] = state.pop(key)


def weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Learn the norm of each slice of a weight along `dim` apart from its direction. Returns `module`.

    State dicts of `nn.utils.weight_norm` load too.
    """
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(_RenameOldKeys(name))
    return module


@dataclass
class _Hook(Recomputed):
    dim: int | None
    suffixes = ("_g", "_v")

    def compute(self, module: Module, training: bool) -> Tensor:
        length, direction = self.parts(module)
        return direction * (length / _lengths(direction, self.dim))


def hooked_weight_norm(module: Any, name: str = "weight", dim: int | None = 0) -> Any:
    """Replace a weight by its norms `<name>_g` along `dim` and its direction `<name>_v`. Returns `module`."""
    weight = parameter_of(module, name, "weight_norm")
    parts = _lengths(weight.detach(), dim), weight.detach()
    return _Hook(name, dim).attach(module, [Parameter(part, weight.requires_grad) for part in parts])


def remove_weight_norm(module: Any, name: str = "weight") -> Any:
    """Undo `nn.utils.weight_norm`, keeping the weight's current value. Returns `module`."""
    return _Hook.detach(module, name, "remove_weight_norm")
