"""A weight over its largest singular value: as a parametrization, and in the older form with a hook."""

from dataclasses import dataclass
from typing import Any

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.utils.parametrize import register_parametrization
from specnn_runtime._nn.utils.recomputed import Recomputed, parameter_of
from specnn_runtime._tensor import Tensor, no_grad

_FIRST_ITERATIONS = 15


@dataclass
class _PowerMethod:
    """Estimates the leading singular vectors of a weight, read as one row for each slice along `dim`."""

    dim: int
    iterations: int
    eps: float

    @classmethod
    def of(cls, module: Module, dim: int | None, iterations: int, eps: float) -> "_PowerMethod":
        if iterations < 1:
            raise ValueError(f"spectral_norm: n_power_iterations must be positive, got {iterations}")
        # A transposed convolution keeps its output channels on axis 1.
        return cls(int(getattr(module, "transposed", False) is True) if dim is None else dim, iterations, eps)

    def matrix(self, weight: Tensor) -> Tensor:
        return weight.movedim(self.dim, 0).reshape(weight.shape[self.dim], -1)

    def unit(self, vector: Tensor) -> Tensor:
        return vector / vector.norm().clamp_min(self.eps)

    def guesses(self, weight: Tensor) -> list[Tensor]:
        return [self.unit(weight.new_empty(size).normal_()) for size in self.matrix(weight).shape]

    def improve(self, matrix: Tensor, first: Tensor, second: Tensor, iterations: int) -> None:
        with no_grad():
            for _ in range(iterations):
                first.copy_(self.unit(matrix @ second))
                second.copy_(self.unit(first @ matrix))

    def divided(self, weight: Tensor, u: Tensor, v: Tensor) -> Tensor:
        # Copies, because the next call changes the vectors, perhaps before this one's backward.
        return weight / (u.clone() @ (self.matrix(weight) @ v.clone()))


class _SpectralNorm(Module):
    _u: Tensor
    _v: Tensor

    def __init__(self, weight: Tensor, method: _PowerMethod) -> None:
        super().__init__()
        self.method = method
        if weight.ndim > 1:
            for name, guess in zip(("_u", "_v"), method.guesses(weight), strict=True):
                self.register_buffer(name, guess)
            method.improve(method.matrix(weight), self._u, self._v, _FIRST_ITERATIONS)

    def forward(self, weight: Tensor) -> Tensor:
        method = self.method
        if weight.ndim == 1:
            return method.unit(weight)
        method.improve(method.matrix(weight), self._u, self._v, method.iterations * self.training)
        return method.divided(weight, self._u, self._v)

    def right_inverse(self, weight: Tensor) -> Tensor:
        return weight


def spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Divide a weight by its spectral norm, estimated anew at each read in training. Returns `module`."""
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"spectral_norm: {type(module).__name__} has no parameter or buffer {name!r}")
    method = _PowerMethod.of(module, dim, n_power_iterations, eps)
    return register_parametrization(module, name, _SpectralNorm(weight, method))


@dataclass
class _Hook(Recomputed):
    method: _PowerMethod
    suffixes = ("_orig", "_u", "_v")

    def compute(self, module: Module, training: bool) -> Tensor:
        weight, u, v = self.parts(module)
        self.method.improve(self.method.matrix(weight).T, v, u, self.method.iterations * training)
        return self.method.divided(weight, u, v)


def hooked_spectral_norm(
    module: Any, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> Any:
    """Before each call, divide `<name>_orig` by an estimate of its spectral norm. Returns `module`."""
    weight = parameter_of(module, name, "spectral_norm")
    method = _PowerMethod.of(module, dim, n_power_iterations, eps)
    # Until the first call the weight is the original's memory, so that nn.init can reach it.
    return _Hook(name, method).attach(module, [weight, *method.guesses(weight)], weight.data)


def remove_spectral_norm(module: Any, name: str = "weight") -> Any:
    """Undo `nn.utils.spectral_norm`, keeping the weight's normalised value. Returns `module`."""
    return _Hook.detach(module, name, "remove_spectral_norm")
