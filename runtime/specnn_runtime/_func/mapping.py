"""`vmap`, as a loop."""

import functools
from collections.abc import Callable
from typing import Any

from specnn_runtime._func import trees
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.joining import stack
from specnn_runtime._tensor.generator import get_rng_state, set_rng_state


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """Return a function that calls `func` on each slice along `in_dims`, and stacks along `out_dims`.

    It is a Python loop: as right as torch's, but no faster than writing that loop. `chunk_size` is ignored.
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"vmap: randomness must be 'error', 'different' or 'same', got {randomness!r}")

    @functools.wraps(func, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        values = trees.leaves(args)
        slices = _slices(values, _axes("in_dims", in_dims, args))
        random_state, results = get_rng_state(), list[Any]()
        for sample in zip(*slices, strict=True):
            if randomness == "same":
                set_rng_state(random_state)
            results.append(func(*trees.rebuilt(args, sample), **kwargs))
            if randomness == "error" and len(results) == 1 and not random_state.equal(get_rng_state()):
                raise RuntimeError("vmap: func draws random numbers; pass randomness='different' or 'same'")
        first = results[0]
        lone = isinstance(first, Tensor) and isinstance(out_dims, tuple) and len(out_dims) == 1
        axes = _axes("out_dims", out_dims[0] if lone else out_dims, first)
        mismatch = ValueError("vmap: func must return the same structure for every slice")
        columns = zip(*(trees.aligned(result, first, mismatch) for result in results), strict=True)
        return trees.rebuilt(first, map(_stacked, columns, axes))

    return mapped


def _axes(name: str, dims: Any, tree: Any) -> list[int | None]:
    mismatch = ValueError(f"vmap: {name} must be an int, or follow the structure of the values; got {dims!r}")
    axes = trees.aligned(dims, tree, mismatch, broadcast=True)
    if not all(axis is None or isinstance(axis, int) for axis in axes):
        raise mismatch
    return axes


def _slices(values: list[Any], axes: list[int | None]) -> list[Any]:
    """Return each value's slices, or the value over and over if it is not mapped."""
    sliced = {}
    for position, (value, axis) in enumerate(zip(values, axes, strict=True)):
        if axis is None:
            continue
        if not isinstance(value, Tensor) or not -value.ndim <= axis < value.ndim:
            got = f"shape {list(value.shape)}" if isinstance(value, Tensor) else type_name(value)
            raise ValueError(f"vmap: in_dims maps axis {axis} of an argument that has none, got {got}")
        sliced[position] = value.unbind(axis)
    lengths = sorted({len(slices) for slices in sliced.values()})
    if len(lengths) != 1 or not lengths[0]:
        raise ValueError(f"vmap: the mapped axes must have one length, above 0; got {lengths}")
    return [sliced.get(position, [value] * lengths[0]) for position, value in enumerate(values)]


def _stacked(column: tuple[Any, ...], axis: int | None) -> Any:
    first = column[0]
    if axis is not None:
        if not isinstance(first, Tensor):
            raise ValueError(
                f"vmap: func must return Tensors where out_dims is not None, got {type_name(first)}"
            )
        return stack(column, axis)
    if not all(_is_same(first, other) for other in column):
        raise ValueError("vmap: out_dims is None for a result that differs between slices")
    return first


def _is_same(first: Any, other: Any) -> bool:
    if isinstance(first, Tensor):
        return first.shape == other.shape and first.allclose(other, 0, 0, equal_nan=True)
    return first is other or first == other
