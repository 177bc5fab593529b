"""Batches of sequences of different lengths: padded, packed, or as a list."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.packing import pack_rows, pad_rows, require_batch_sizes
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor.functions.joining import cat

Lengths = Tensor | Array | Sequence[int]


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_PackedFields):
    """Sequences without padding, as recurrent layers take them. `pack_padded_sequence` makes one.

    `data` holds the time steps one after another, each with the `batch_sizes[t]` sequences that are still
    running, longest first. `sorted_indices` is their order in the original batch, if that was another.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> PackedSequence:
        if batch_sizes is None:
            if not isinstance(data, tuple | list) or len(data) != 2:
                raise AssertionError(
                    "PackedSequence: expected batch_sizes, or a pair of data and batch_sizes"
                )
            data, batch_sizes = data
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return tuple.__new__(cls, (data, batch_sizes, sorted_indices, unsorted_indices))

    def to(self, *args: Any, **kwargs: Any) -> PackedSequence:
        """Convert the data as `Tensor.to` does."""
        data = self.data.to(*args, **kwargs)
        return self if data is self.data else self._replace(data=data)

    def cpu(self) -> PackedSequence:
        """Return itself."""
        return self

    def float(self) -> PackedSequence:
        """Convert the data to float32."""
        return self.to(self.data.float())

    def double(self) -> PackedSequence:
        """Convert the data to float64."""
        return self.to(self.data.double())

    def long(self) -> PackedSequence:
        """Convert the data to int64."""
        return self.to(self.data.long())

    @property
    def is_cuda(self) -> bool:
        """Always false."""
        return False


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """Return the permutation that undoes this one, or None for None."""
    return None if permutation is None else as_operand(permutation, "invert_permutation").argsort()


def _values(name: str, values: Any) -> Array:
    return values._read_out(name) if isinstance(values, Tensor) else np.asarray(values)


def _running(counts: Array, longest: int) -> tuple[Array, Array]:
    """Return every pair (i, j) with j < counts[i], in order."""
    outer, inner = np.nonzero(np.arange(longest) < counts[:, None])
    return outer, inner


def pack_padded_sequence(
    input: Tensor, lengths: Lengths, batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Pack a padded (L, N, *), or (N, L, *), batch. With `enforce_sorted`, `lengths` must not increase."""
    name = "pack_padded_sequence"
    input, counts = as_operand(input, f"{name}: input"), _values(name, lengths).astype(np.int64)
    if input.ndim < 2:
        raise IndexError(f"{name}: expected an input of at least 2 axes, got {list(input.shape)}")
    batch, room = input.shape[:2] if batch_first else input.shape[1::-1]
    if input.numel() == 0 or counts.shape != (batch,):
        raise RuntimeError(
            f"{name}: expected a non-empty input and one length for each of its {batch} sequences, "
            f"got shapes {list(input.shape)} and {list(counts.shape)}"
        )
    if counts.min() < 1 or counts.max() > room:
        raise RuntimeError(f"{name}: expected lengths from 1 to {room}, got {counts}")
    if enforce_sorted and (counts[1:] > counts[:-1]).any():
        raise RuntimeError(
            f"{name}: expected lengths that never increase, or enforce_sorted=False, got {counts}"
        )
    order = np.argsort(-counts, kind="stable")
    batch_sizes = np.searchsorted(-counts[order], -np.arange(counts.max()))
    times, ranks = _running(batch_sizes, batch)
    data = dispatch(pack_rows, input, places=(order[ranks], times) if batch_first else (times, order[ranks]))
    return PackedSequence(data, Tensor._wrap(batch_sizes), None if enforce_sorted else Tensor._wrap(order))


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: return the padded batch and the lengths, in the batch's original order."""
    name = "pad_packed_sequence"
    batch_sizes = _values(name, sequence.batch_sizes)
    require_batch_sizes(name, batch_sizes, len(sequence.data))
    length, batch = len(batch_sizes) if total_length is None else total_length, int(batch_sizes[0])
    if length < len(batch_sizes):
        raise ValueError(f"{name}: expected a total_length of at least {len(batch_sizes)}, got {length}")
    times, members = _running(batch_sizes, batch)
    if sequence.unsorted_indices is not None:
        ranks = _values(name, sequence.unsorted_indices)
        if not np.array_equal(np.sort(ranks), np.arange(batch)):
            raise RuntimeError(f"{name}: expected unsorted_indices to order {batch} sequences, got {ranks}")
        members = np.argsort(ranks)[members]
    places, size = ((members, times), (batch, length)) if batch_first else ((times, members), (length, batch))
    padded = dispatch(pad_rows, sequence.data, places=places, size=size, padding=padding_value)
    return padded, Tensor._wrap(np.bincount(members))


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack tensors of shape (L, *), for any L, as (longest, N, *) or (N, longest, *)."""
    name = "pad_sequence"
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"{name}: expected a padding_side of 'left' or 'right', got {padding_side!r}")
    tensors = [as_operand(item, name) for item in sequences] if isinstance(sequences, Iterable) else []
    if not tensors:
        raise RuntimeError(f"{name}: expected at least one sequence, got {sequences!r}")
    counts = np.array([tensor.size(0) for tensor in tensors])
    length, batch = int(counts.max()), len(counts)
    members, times = _running(counts, length)
    if padding_side == "left":
        times = times + (length - counts)[members]
    places, size = ((members, times), (batch, length)) if batch_first else ((times, members), (length, batch))
    rows = cat([tensor.to(tensors[0].dtype) for tensor in tensors])
    padded: Tensor = dispatch(pad_rows, rows, places=places, size=size, padding=padding_value)
    return padded


def unpad_sequence(padded_sequences: Tensor, lengths: Lengths, batch_first: bool = False) -> list[Tensor]:
    """Undo `pad_sequence`: return a copy of each sequence, cut to its length."""
    rows = as_operand(padded_sequences, "unpad_sequence").unbind(0 if batch_first else 1)
    counts = _values("unpad_sequence", lengths).tolist()
    return [row[: max(0, int(count))].clone() for row, count in zip(rows, counts, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of tensors of shape (L, *). With `enforce_sorted`, their lengths must not increase."""
    lengths = [len(sequence) for sequence in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """Undo `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, batch_first=True), batch_first=True)
