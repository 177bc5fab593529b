"""Random tensors. `rand` and `uniform_` give torch's numbers under the same seed."""

import math
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import float_limits, is_inexact
from specnn_runtime._operators.tensor import creation as ops
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.functions import shapes
from specnn_runtime._tensor.functions.creation import Creation, checked_shape, chosen_dtype, like, made
from specnn_runtime._tensor.functions.operands import (
    INT64,
    NUMBERS,
    Operand,
    overwritten,
    promote,
    rounded_once,
)
from specnn_runtime._tensor.generator import Generator, default_generator
from specnn_runtime._tensor.tensor import Tensor, as_operand


def stream_of(generator: Generator | None) -> Generator:
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"generator must be a specnn.Generator or None, got {type_name(generator)}")
    return generator or default_generator


def _floats(
    op: Operator, shape: tuple[int, ...], generator: Generator | None, options: Creation, **settings: Any
) -> Tensor:
    if not is_inexact(chosen_dtype(options)):
        raise NotImplementedError(f"{op.name}: expected a floating-point dtype, got {options['dtype']}")
    return made(op, options, shape=shape, generator=stream_of(generator), **settings)


def _redrawn(op: Operator, input: Tensor, generator: Generator | None, **settings: Any) -> Tensor:
    # As in torch, the draws fill the tensor in the order of its memory.
    array = input._array
    order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
    draws = _floats(op, array.transpose(order).shape, generator, like(input, {}), **settings)
    return overwritten(input, draws.permute([order.index(axis) for axis in range(array.ndim)]))


def rand(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Creation],
) -> Tensor:
    """Draw uniformly from [0, 1)."""
    return _floats(ops.uniform, checked_shape(sizes, size), generator, options, low=0.0, high=1.0)


def randn(
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    generator: Generator | None = None,
    **options: Unpack[Creation],
) -> Tensor:
    """Draw from the standard normal distribution."""
    return _floats(ops.normal, checked_shape(sizes, size), generator, options, mean=0.0, std=1.0)


def rand_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Creation]) -> Tensor:
    """Draw uniformly from [0, 1), in the shape and dtype of `input`."""
    return rand(size=input.shape, generator=generator, **like(input, options))


def randn_like(input: Tensor, *, generator: Generator | None = None, **options: Unpack[Creation]) -> Tensor:
    """Draw from the standard normal distribution, in the shape and dtype of `input`."""
    return randn(size=input.shape, generator=generator, **like(input, options))


def randint(
    low: int | None = None,
    high: int | Sequence[int] | None = None,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Creation],
) -> Tensor:
    """Draw integers from `low` up to but not including `high`: `randint([low,] high, size)`."""
    given: list[Any] = [argument for argument in (low, high, size) if argument is not None]
    if len(given) < 2 or not isinstance(given[-1], tuple | list):
        raise TypeError(f"randint: expected ([low,] high, size) with size a tuple, got {tuple(given)}")
    first, last = map(int, [0, *given[:-1]][-2:])
    smallest, largest = _exact_integers(chosen_dtype(options, INT64))
    if not smallest <= first < last <= largest + 1:
        raise RuntimeError(
            f"randint: expected {smallest} <= low < high <= {largest + 1}, got {first} and {last}"
        )
    shape = checked_shape(given[-1:])
    return made(
        ops.randint, options, INT64, shape=shape, low=first, high=last, generator=stream_of(generator)
    )


def _exact_integers(dtype: np.dtype[Any]) -> tuple[int, int]:
    if is_inexact(dtype):
        largest = 2 ** (float_limits(dtype).nmant + 1)
        return -largest, largest
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, min(np.iinfo(dtype).max, 2**63 - 1))


def randint_like(
    input: Tensor,
    low: int | None = None,
    high: int | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Creation],
) -> Tensor:
    """Draw integers in the shape and dtype of `input`: `randint_like(input, [low,] high)`."""
    return randint(low, high, input.shape, generator=generator, **like(input, options))


def randperm(n: int, *, generator: Generator | None = None, **options: Unpack[Creation]) -> Tensor:
    """Return the integers below `n` in random order."""
    if n - 1 > _exact_integers(chosen_dtype(options, INT64))[1]:
        raise RuntimeError(f"randperm: n={n} is too large for {options.get('dtype')}")
    return made(ops.randperm, options, INT64, n=checked_shape([n])[0], generator=stream_of(generator))


@rounded_once
def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Unpack[Creation],
) -> Tensor:
    """Draw from normal distributions, given as two numbers and a size, or as tensors."""
    if isinstance(mean, NUMBERS) and isinstance(std, NUMBERS):
        _require_std(std)
        return _floats(ops.normal, checked_shape((), size), generator, options, mean=mean, std=std)
    if size is not None or options:
        raise TypeError("normal: when mean or std is a tensor, only generator may be given besides")
    centre, deviation = shapes.broadcast_tensors(*(operand.detach() for operand in promote(mean, std)))
    check_values(_require_stds, deviation)
    return centre + deviation * randn_like(centre, generator=generator)


def _require_stds(stds: Array) -> None:
    _require_std(stds.min(initial=0))


def _require_std(std: Any) -> None:
    if not std >= 0:
        raise RuntimeError(f"normal: std must not be negative, got {std}")


def bernoulli(input: Tensor, p: float | None = None, *, generator: Generator | None = None) -> Tensor:
    """Draw ones with the probabilities in `input`, or with `p`, and zeros otherwise."""
    array = as_operand(input)._array
    chance = input if p is None else np.array(p) if isinstance(p, NUMBERS) else shapes.expand(p, array.shape)
    return dispatch(
        ops.bernoulli, chance, shape=array.shape, dtype=array.dtype, generator=stream_of(generator)
    )


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Generator | None = None
) -> Tensor:
    """Draw positions from each row, with chances in proportion to its weights."""
    input = as_operand(input)
    if input.ndim not in (1, 2) or not input.is_floating_point():
        raise RuntimeError(
            f"multinomial: expected a vector or matrix of floats, "
            f"got {input.dtype} of shape {list(input.shape)}"
        )
    if num_samples <= 0 or (num_samples > input.shape[-1] and not replacement):
        raise RuntimeError(
            f"multinomial: num_samples must be positive, and at most {input.shape[-1]} without "
            f"replacement; got {num_samples}"
        )
    return dispatch(
        ops.multinomial, input, count=num_samples, replacement=replacement, generator=stream_of(generator)
    )


def uniform_(self: Tensor, a: float = 0.0, b: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws from the uniform distribution on [a, b)."""
    if not a <= b or not math.isfinite(b - a):
        raise RuntimeError(f"uniform_: expected finite bounds in rising order, got {a} and {b}")
    return _redrawn(ops.uniform, self, generator, low=float(a), high=float(b))


def normal_(
    self: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: Generator | None = None
) -> Tensor:
    """Fill with draws from a normal distribution."""
    _require_std(std)
    return _redrawn(ops.normal, self, generator, mean=float(mean), std=float(std))


def exponential_(self: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fill with draws from the exponential distribution of rate `lambd`."""
    if not lambd > 0:
        raise RuntimeError(f"exponential_: lambd must be positive, got {lambd}")
    return _redrawn(ops.exponential, self, generator, rate=lambd)


def bernoulli_(self: Tensor, p: Operand = 0.5, *, generator: Generator | None = None) -> Tensor:
    """Fill with ones, each with probability `p`, and zeros."""
    return overwritten(self, bernoulli(self, p, generator=generator))  # type: ignore[arg-type]


def random_(
    self: Tensor, low: int | None = None, to: int | None = None, *, generator: Generator | None = None
) -> Tensor:
    """Fill with integers: `random_([[low,] to])`, by default any from 0 that the dtype holds exactly."""
    if low is None and to is None:
        to = _exact_integers(self._array.dtype)[1] + 1
    return overwritten(self, randint_like(self, low, to, generator=generator))
