"""Filling parameters with starting values. Nothing here is recorded for backward."""

import math
import warnings
from typing import Any

import numpy as np

from specnn_runtime._tensor import Generator, Tensor, no_grad

_GAINS = {"sigmoid": 1.0, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1.0} | {
    f"{name}{dims}d": 1.0 for name in ("conv", "conv_transpose") for dims in (1, 2, 3)
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """Return the factor that keeps variance steady through a nonlinearity. `param` is a leaky slope."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain: param must be a number, got {param!r}")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain: expected leaky_relu, {', '.join(_GAINS)}; got {nonlinearity!r}")
    return _GAINS[nonlinearity]


@no_grad()
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill with uniform draws from `a` to `b`. The same seed gives torch's numbers."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with normal draws."""
    return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with normal draws that lie between `a` and `b`."""
    if not (0 < std < math.inf and math.isfinite(mean) and a <= b and a < math.inf and b > -math.inf):
        raise ValueError(
            f"trunc_normal_: expected finite mean and std, std > 0, a <= b; got {mean=}, {std=}, {a=}, {b=}"
        )
    if tensor.is_meta:
        return tensor
    low, high = (a - mean) / std, (b - mean) / std
    side = -1 if high < 0 else 1
    low, high = sorted((side * low, side * high))
    values, pending = np.empty(tensor._array.size), np.arange(tensor._array.size)
    while pending.size:
        draws, accepted = _propose(pending.size, low, high, generator)
        values[pending[accepted]] = draws[accepted]
        pending = pending[~accepted]
    return _assign(tensor, np.clip(mean + side * std * values, a, b).reshape(tensor.shape))


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with `val`."""
    return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with the identity."""
    _require_axes("eye_", tensor, 2, 2)
    return tensor if tensor.is_meta else _assign(tensor, np.eye(tensor.shape[0], tensor.shape[1]))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Fill a convolution's weight so that each group passes its input channels through."""
    _require_axes("dirac_", tensor, 3, 5)
    outputs, inputs, *window = tensor.shape
    if groups <= 0 or outputs % groups:
        raise ValueError(f"dirac_: groups must divide the {outputs} output channels, got {groups}")
    if tensor.is_meta:
        return tensor
    values = np.zeros(tensor.shape)
    centre: Any = (slice(None), slice(None), *(size // 2 for size in window))
    values[centre] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return _assign(tensor, values)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill with uniform draws of variance `2 gain^2 / (fan_in + fan_out)`."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Fill with normal draws of variance `2 gain^2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill with uniform draws of variance `gain^2 / fan`, where `a` is the leaky slope."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Fill with normal draws of variance `gain^2 / fan`, where `a` is the leaky slope."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fill with `gain` times a random matrix of orthonormal rows or columns; trailing axes count as one."""
    _require_axes("orthogonal_", tensor, 2)
    if tensor.is_meta:
        return tensor
    rows, columns = tensor.shape[0], math.prod(tensor.shape[1:])
    q, r = np.linalg.qr(_normal((max(rows, columns), min(rows, columns)), generator))
    # The factorisation's choice of signs would otherwise bias the distribution.
    q *= gain * np.sign(np.diagonal(r))
    return _assign(tensor, (q.T if rows < columns else q).reshape(tensor.shape))


def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Fill a matrix with normal draws, then zero the share `sparsity` of each column."""
    _require_axes("sparse_", tensor, 2, 2)
    if tensor.is_meta:
        return tensor
    values = std * _normal(tensor.shape, generator)
    shuffled_rows = _uniform(tensor.shape, generator).argsort(axis=0)
    np.put_along_axis(values, shuffled_rows[: math.ceil(sparsity * len(values))], 0, axis=0)
    return _assign(tensor, values)


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    """Return the inputs per output and the outputs per input of a weight."""
    _require_axes("fan in and fan out", tensor, 2)
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    """Return the fan that `mode` names."""
    fans = dict(zip(("fan_in", "fan_out"), _calculate_fan_in_and_fan_out(tensor), strict=True))
    if mode.lower() not in fans:
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', got {mode!r}")
    return fans[mode.lower()]


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if not tensor._array.size:
        warnings.warn("the tensor is empty, so there is nothing to initialise", stacklevel=3)
        return 1.0
    return calculate_gain(nonlinearity, slope) / math.sqrt(_calculate_correct_fan(tensor, mode))


def _propose(
    count: int, low: float, high: float, generator: Generator | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return candidates for a standard normal cut to [low, high], high >= 0, and which to keep.

    Each of the three proposals is kept a good share of the time where it is used, however far out.
    """
    nearest = max(low, 0.0)
    if (high - low) * max(nearest, 1.0) < 2:
        draws = low + (high - low) * _uniform((count,), generator)
        log_chance = (nearest**2 - draws**2) / 2
    elif low < 0.5:
        draws = _normal((count,), generator)
        log_chance = np.zeros(count)
    else:
        excess = -np.log1p(-_uniform((count,), generator)) / low
        draws, log_chance = low + excess, -(excess**2) / 2
    return draws, (low <= draws) & (draws <= high) & (_uniform((count,), generator) < np.exp(log_chance))


def _uniform(shape: tuple[int, ...], generator: Generator | None) -> np.ndarray:
    return uniform_(Tensor._wrap(np.empty(shape)), generator=generator)._array


def _normal(shape: tuple[int, ...], generator: Generator | None) -> np.ndarray:
    return normal_(Tensor._wrap(np.empty(shape)), generator=generator)._array


@no_grad()
def _assign(tensor: Tensor, values: np.ndarray) -> Tensor:
    return tensor.copy_(Tensor._wrap(np.asarray(values)))


def _require_axes(name: str, tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.ndim <= most:
        wanted = least if least == most else f"at least {least}" if most == math.inf else f"{least} to {most}"
        raise ValueError(f"{name}: expected a tensor with {wanted} axes, got shape {list(tensor.shape)}")
