"""Copies that join, repeat or rearrange elements."""

import functools
from collections.abc import Sequence
from typing import Any

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.tensor import joining as ops
from specnn_runtime._operators.tensor.sorting import repeated_positions
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.dtypes import promoted
from specnn_runtime._tensor.functions import shapes
from specnn_runtime._tensor.functions.operands import (
    axes_of,
    axis_of,
    cast,
    integers,
    numpy_keywords,
    overwritten,
    owning,
    rounded_once,
)
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _of_one_dtype(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(tensors, tuple | list):
        raise TypeError(f"{name}: tensors must be a tuple or a list, got {type_name(tensors)}")
    if not tensors:
        raise (ValueError if name == "cat" else RuntimeError)(f"{name}: expected at least one tensor")
    dtype = tensors[0]._array.dtype if isinstance(tensors[0], Tensor) else None
    for tensor in tensors:
        if not isinstance(tensor, Tensor) or tensor._array.dtype is not dtype:
            break
    else:
        return [*tensors]
    parts = [as_operand(tensor, "each of tensors") for tensor in tensors]
    dtype = functools.reduce(promoted, {part._array.dtype for part in parts})
    return [cast(part, dtype) for part in parts]


@numpy_keywords
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors along an existing axis. Those of shape [0] are skipped, whatever the others' shape."""
    parts = _of_one_dtype("cat", tensors)
    kept = []
    for part in parts:
        array = part._array
        if not array.ndim:
            raise RuntimeError("cat: a tensor without axes cannot be joined; use stack")
        if array.ndim > 1 or array.size:
            kept.append(part)
    return dispatch(ops.cat, *(kept or parts), axis=axis_of(dim, kept[0]._array.ndim) if kept else 0)


@numpy_keywords
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    parts = _of_one_dtype("stack", tensors)
    return dispatch(ops.stack, *parts, axis=axis_of(dim, parts[0]._array.ndim + 1))


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join vectors end to end, or other tensors along their second axis."""
    parts = [shapes.atleast_1d(part) for part in _of_one_dtype("hstack", tensors)]
    return cat(parts, int(parts[0].ndim > 1))


def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their first axis, taking vectors as rows."""
    return cat([shapes.atleast_2d(part) for part in _of_one_dtype("vstack", tensors)])


def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their second axis, taking vectors as columns."""
    return cat([p if p.ndim > 1 else p.reshape(-1, 1) for p in _of_one_dtype("column_stack", tensors)], 1)


def flip(input: Tensor, *axes: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """Reverse the order along each of `dims`."""
    given = integers(axes, dims)
    return dispatch(ops.flip, input, axes=axes_of(given, as_operand(input).ndim) if given else ())


def fliplr(input: Tensor) -> Tensor:
    """Reverse axis 1."""
    return flip(input, 1)


def flipud(input: Tensor) -> Tensor:
    """Reverse axis 0."""
    return flip(input, 0)


def roll(input: Tensor, shifts: int | Sequence[int], dims: int | Sequence[int] | None = None) -> Tensor:
    """Shift elements along `dims`, or in flattened order, wrapping around."""
    if dims is None:
        return owning(roll(shapes.reshape(input, -1), shifts, 0).view(input.shape))
    steps, axes = (
        integers((shifts,)),
        tuple([axis_of(dim, as_operand(input).ndim) for dim in integers((dims,))]),
    )
    if len(steps) != len(axes):
        raise RuntimeError(f"roll: expected one shift for each of dims {dims}, got {shifts}")
    return dispatch(ops.roll, input, shifts=steps, axes=axes)


def rot90(input: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by `k` quarter turns, from the first of `dims` towards the second."""
    first, second = axes_of(dims, as_operand(input).ndim)
    flipped = flip(input, [(), (second,), (first, second), (first,)][k % 4])
    return flipped.transpose(first, second).contiguous() if k % 2 else flipped


def repeat(self: Tensor, *counts: int | Sequence[int], repeats: Sequence[int] | None = None) -> Tensor:
    """Lay copies of the whole tensor side by side, so many along each axis."""
    times = integers(counts, repeats)
    if len(times) < self.ndim or min(times, default=0) < 0:
        raise RuntimeError(f"repeat: expected at least {self.ndim} counts, none negative, got {list(times)}")
    pairs = list(zip(times, (1,) * (len(times) - self.ndim) + self._array.shape, strict=True))
    spaced = self.view([n for _, length in pairs for n in (1, length)])
    copies = spaced.expand([n for pair in pairs for n in pair]).clone()
    return owning(copies.view([count * n for count, n in pairs]))


def tile(input: Tensor, *counts: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """Like `repeat`, but missing leading counts are 1."""
    times = integers(counts, dims)
    return repeat(as_operand(input), (1,) * (input.ndim - len(times)) + times)


@numpy_keywords
def repeat_interleave(
    input: Tensor,
    repeats: int | Tensor | None = None,
    dim: int | None = None,
    *,
    output_size: int | None = None,
) -> Tensor:
    """Repeat each slice along `dim`, or each element, `repeats` times. Alone, repeat i `input[i]` times."""
    input = as_operand(input)
    if repeats is None:
        input._read_out("repeat_interleave()")
        result, axis = dispatch(repeated_positions, input), 0
    else:
        input = input.reshape(-1) if dim is None else input
        axis, shape = axis_of(dim or 0, input.ndim), input.shape
        if isinstance(repeats, Tensor) and repeats.numel() != 1:
            if repeats.shape != (shape[axis],):
                raise RuntimeError(
                    f"repeat_interleave: expected {shape[axis]} repeats, got shape {list(repeats.shape)}"
                )
            result = input.index_select(axis, repeat_interleave(repeats))
        elif repeats < 0:
            raise RuntimeError(f"repeat_interleave: repeats must not be negative, got {repeats}")
        else:
            expanded = input.unsqueeze(axis + 1).expand(*shape[: axis + 1], int(repeats), *shape[axis + 1 :])
            result = owning(expanded.clone().flatten(axis, axis + 1))
    if output_size not in (None, result.shape[axis]):
        raise RuntimeError(f"repeat_interleave: output_size must be {result.shape[axis]}, got {output_size}")
    return result


def _triangle(input: Tensor, diagonal: int, upper: bool) -> Tensor:
    if as_operand(input).ndim < 2:
        raise RuntimeError(
            f"{'triu' if upper else 'tril'}: expected at least 2 axes, got shape {list(input.shape)}"
        )
    return dispatch(ops.triangle, input, upper=upper, diagonal=int(diagonal))


def tril(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return each matrix with zeros above `diagonal`."""
    return _triangle(input, diagonal, False)


def triu(input: Tensor, diagonal: int = 0) -> Tensor:
    """Return each matrix with zeros below `diagonal`."""
    return _triangle(input, diagonal, True)


def tril_(input: Tensor, diagonal: int = 0) -> Tensor:
    """Write zeros above `diagonal`."""
    return overwritten(input, tril(input, diagonal))


def triu_(input: Tensor, diagonal: int = 0) -> Tensor:
    """Write zeros below `diagonal`."""
    return overwritten(input, triu(input, diagonal))


def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Return matrices of zeros that have the last axis of `input` as a diagonal."""
    input = as_operand(input)
    side = input.size(-1) + abs(offset)
    matrices = input.new_zeros(*input.shape[:-1], side, side)
    overwritten(matrices.diagonal(offset, -2, -1), input)
    return matrices.movedim((-2, -1), (dim1, dim2)).contiguous()


def diag(input: Tensor, diagonal: int = 0) -> Tensor:
    """Turn a vector into a diagonal matrix, or a matrix into its diagonal."""
    if as_operand(input).ndim not in (1, 2):
        raise RuntimeError(f"diag: expected a vector or a matrix, got shape {list(input.shape)}")
    return diag_embed(input, diagonal) if input.ndim == 1 else shapes.diagonal(input, diagonal).clone()


@numpy_keywords
@rounded_once
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """Return the differences between neighbours along `dim`, taken `n` times."""
    if n < 0:
        raise RuntimeError(f"diff: n must not be negative, got {n}")
    result = cat([part for part in (prepend, input, append) if part is not None] if n else [input], dim)
    for _ in range(min(n, result.size(dim))):
        later, earlier = (result.narrow(dim, start, result.size(dim) - 1) for start in (1, 0))
        result = later ^ earlier if result._array.dtype.kind == "b" else later - earlier
    return result


def meshgrid(*tensors: Tensor | Sequence[Tensor], indexing: str | None = None) -> tuple[Tensor, ...]:
    """Expand each vector over the grid that they span. With "xy", the first two swap axes."""
    given: Any = tensors[0] if len(tensors) == 1 and isinstance(tensors[0], tuple | list) else tensors
    vectors = [as_operand(vector, "each of tensors") for vector in given]
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f"meshgrid: indexing must be 'ij' or 'xy', got {indexing!r}")
    if any(vector.ndim > 1 for vector in vectors) or len({vector.dtype for vector in vectors}) != 1:
        raise RuntimeError("meshgrid: expected vectors of one dtype")
    count = len(vectors)
    grids = shapes.broadcast_tensors(
        *(v.view(-1, *[1] * (count - 1 - axis)) for axis, v in enumerate(vectors))
    )
    return tuple([grid.transpose(0, 1) for grid in grids]) if indexing == "xy" and count > 1 else grids
