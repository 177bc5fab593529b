"""NumPy's ways to cut and stack, and arrangements of whole tensors."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from specnn_runtime._tensor.functions import joining, shapes
from specnn_runtime._tensor.functions.operands import integers
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

Cuts = int | Sequence[int]


def _split(name: str, input: Tensor, cuts: Cuts, axis: int, least: int) -> tuple[Tensor, ...]:
    shape = as_operand(input).shape
    if len(shape) < least:
        raise RuntimeError(f"{name}: expected at least {least} axes, got shape {list(shape)}")
    if isinstance(cuts, int) and (cuts <= 0 or shape[axis] % cuts):
        raise RuntimeError(f"{name}: cannot cut an axis of length {shape[axis]} into {cuts} equal pieces")
    return shapes.tensor_split(input, cuts, axis)


def hsplit(input: Tensor, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut a vector, or the second axis, into so many equal pieces or at the listed positions."""
    return _split("hsplit", input, indices_or_sections, int(as_operand(input).ndim > 1), 1)


def vsplit(input: Tensor, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut the first axis into so many equal pieces, or at the listed positions."""
    return _split("vsplit", input, indices_or_sections, 0, 2)


def dsplit(input: Tensor, indices_or_sections: Cuts) -> tuple[Tensor, ...]:
    """Cut the third axis into so many equal pieces, or at the listed positions."""
    return _split("dsplit", input, indices_or_sections, 2, 3)


def split_with_sizes(input: Tensor, split_sizes: Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into pieces of the listed lengths."""
    return shapes.split(input, list(split_sizes), dim)


def atleast_3d(input: Tensor | Sequence[Tensor], *others: Tensor) -> Any:
    """Return a tensor with at least three axes, or a tuple of such if given several."""
    if others or isinstance(input, tuple | list):
        several: Any = (input, *others) if others else input
        return tuple(map(atleast_3d, several))
    tensor = shapes.atleast_2d(input)
    return tensor if tensor.ndim > 2 else tensor.unsqueeze(-1)


def dstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along their third axis."""
    return joining.cat(atleast_3d(tensors), 2)


def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    """Return a matrix that has all the elements of `input` as a diagonal."""
    return joining.diag_embed(shapes.reshape(input, -1), offset)


def block_diag(*tensors: Tensor) -> Tensor:
    """Return a matrix with the given ones along its diagonal. A vector counts as a row."""
    blocks = shapes.atleast_2d(tensors)
    if any(block.ndim > 2 for block in blocks):
        raise RuntimeError(f"block_diag: expected at most 2 axes, got {[block.ndim for block in blocks]}")
    if not blocks:
        return Tensor(1, 0)
    rows, before, width = [], 0, sum(block.shape[1] for block in blocks)
    for block in blocks:
        after = width - before - block.shape[1]
        rows.append(
            joining.cat([block.new_zeros(len(block), before), block, block.new_zeros(len(block), after)], 1)
        )
        before += block.shape[1]
    return joining.cat(rows)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """Return a row for each way to take one element from each vector."""
    if any(as_operand(tensor).ndim != 1 for tensor in tensors):
        raise RuntimeError(f"cartesian_prod: expected vectors, got shapes {[list(t.shape) for t in tensors]}")
    if len(tensors) == 1:
        return as_operand(tensors[0])
    return joining.stack([grid.flatten() for grid in joining.meshgrid(tensors)], 1)


def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """Return a row for each way to choose `r` elements of a vector."""
    input = as_operand(input)
    if input.ndim != 1 or r < 0:
        raise RuntimeError(
            f"combinations: expected a vector and r >= 0, got shape {list(input.shape)} and {r}"
        )
    if r == 0:
        return input.new_empty(0)
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    return input[wrap(np.fromiter(choose(range(len(input)), r), (np.int64, (r,))))]


def sum_to_size(self: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """Sum over the axes along which a tensor of this size would be expanded."""
    shape = integers(sizes, size)
    padded = (1,) * (self.ndim - len(shape)) + shape
    if len(padded) > self.ndim or any(n not in (1, own) for n, own in zip(padded, self.shape, strict=True)):
        raise RuntimeError(f"sum_to_size: size {list(shape)} does not expand to {list(self.shape)}")
    axes = [
        axis
        for axis, length in enumerate(padded)
        if length != self.shape[axis] or axis < self.ndim - len(shape)
    ]
    return self.sum(axes).reshape(shape) if axes or not shape else self


def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Turn positions in a flattened tensor of `shape` into one coordinate for each axis."""
    indices, lengths = as_operand(indices, "indices"), integers((shape,))
    if indices._array.dtype.kind not in "iu":
        raise TypeError(f"unravel_index: indices must hold integers, got {indices.dtype}")
    if min(lengths, default=0) < 0:
        raise ValueError(f"unravel_index: shape must not be negative, got {list(lengths)}")
    return tuple(indices.long() // math.prod(lengths[axis + 1 :]) % n for axis, n in enumerate(lengths))
