"""Small names of torch's that packages import, and that belong with nothing else."""

import copy
import importlib
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, TypeAlias

from specnn_runtime._nn.containers import ModuleList
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor.functions.creation import tensor
from specnn_runtime._tensor.placement import CPU, DeviceLike, Size, device
from specnn_runtime._tensor.tensor import Tensor

Number: TypeAlias = int | float | bool
Sizes: TypeAlias = Size | list[int] | tuple[int, ...]
OneOrMoreSizes: TypeAlias = int | tuple[int, ...]
ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]

# The default of an optimiser's option that has none.
required = object()


def always() -> bool:
    return True


def one() -> int:
    return 1


def cpu_device() -> device:
    return CPU


def get_device_module(where: DeviceLike = None) -> ModuleType:
    """Return `torch.cpu`, `torch.cuda` and so on."""
    return importlib.import_module(f"torch.{device('cpu' if where is None else where).type}")


def _shape_as_tensor(input: Tensor) -> Tensor:
    return tensor([*input.shape])


def _softmax_backward_data(grad_output: Tensor, output: Tensor, dim: int, input_dtype: Any) -> Tensor:
    return (output * (grad_output - (grad_output * output).sum(dim, keepdim=True))).to(input_dtype)


def _sample_dirichlet(concentration: Tensor) -> Tensor:
    return importlib.import_module("torch.distributions").Dirichlet(concentration).sample()


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """Return the accelerators that these tensors are on, and their generators' states: there are none."""
    return [], []


def _get_activation_fn(activation: str) -> Callable[[Tensor], Tensor]:
    if activation not in ("relu", "gelu"):
        raise RuntimeError(f"activation: expected 'relu' or 'gelu', got {activation!r}")
    return getattr(importlib.import_module("torch.nn.functional"), activation)


def _get_clones(module: Module, N: int) -> ModuleList:
    return ModuleList([copy.deepcopy(module) for _ in range(N)])
