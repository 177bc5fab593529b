"""Looking up rows of a table, singly or in bags, and one-hot rows."""

from operator import index
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels.embedding import SHARES, add_to_rows, max_bags, sum_bags
from specnn_runtime._kernels.rows import as_bits, take_rows
from specnn_runtime._native import Array, launch
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.arguments import require_float
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large.copying import widened


def _integers(name: str, argument: str, array: Array) -> Array:
    """Return a private flat copy: what was checked then cannot change before a kernel reads it."""
    if array.dtype not in (np.int64, np.int32):
        raise RuntimeError(f"{name}: {argument} must be int64 or int32, got {array.dtype}")
    return array.astype(np.int64).reshape(-1)


def checked_picks(
    name: str, input: Array, shape: tuple[int, ...], error: type[Exception] = IndexError
) -> Array:
    """Return the flat indices into a table of this shape."""
    if len(shape) != 2:
        raise RuntimeError(f"{name}: weight must have 2 axes, got shape {list(shape)}")
    picks = _integers(name, "input", input)
    outside = as_bits(picks) >= shape[0]
    if outside.any():
        raise error(f"{name}: input must hold indices from 0 to {shape[0] - 1}, got {picks[outside][0]}")
    return picks


def _table_gradient(
    shape: tuple[int, int], grad: Array, sources: Array, scales: Array, picks: Array, by_frequency: bool
) -> Array:
    if by_frequency:
        scales = (scales / np.bincount(picks)[picks]).astype(grad.dtype)
    # The system hands out zeroed pages as they are touched, so rows that nobody picked cost nothing.
    table = np.zeros(shape, grad.dtype)
    launch(add_to_rows, SHARES, grad.reshape(-1), sources, scales, picks, table, work=picks.size * shape[1])
    return table


@operator(extras=("picks",), takes_half=True)
def embedding(
    input: Array, weight: Array, *, padding_idx: int | None, scale_grad_by_freq: bool
) -> tuple[Array, Array]:
    picks = checked_picks("embedding", input, weight.shape)
    out = allocate("embedding", input.shape + weight.shape[1:], weight.dtype)
    rows = as_bits(out).reshape(picks.size, weight.shape[1])
    launch(take_rows, picks.size, as_bits(weight), picks, rows, work=out.size)
    return out, picks


@embedding.define_backward
def _embedding_backward(
    grad: Array, picks: Array, *, padding_idx: int | None, scale_grad_by_freq: bool, shapes: Any
) -> tuple[None, Array]:
    grad = widened(grad)
    require_float("embedding", grad)
    sources = np.flatnonzero(picks != (-1 if padding_idx is None else padding_idx))
    scales = np.ones(sources.size, grad.dtype)
    return None, _table_gradient(shapes[1], grad, sources, scales, picks[sources], scale_grad_by_freq)


@operator(mutates=("weight",))
def limit_rows(input: Array, weight: Array, *, max_norm: float, norm_type: float) -> Array:
    """Scale down the rows that `input` names until their norm is at most `max_norm`."""
    rows = np.unique(checked_picks("embedding", input, weight.shape))
    require_float("embedding", weight)
    if weight.size:
        norms = np.linalg.norm(weight[rows], norm_type, axis=1)
        over = norms > max_norm
        weight[rows[over]] *= (max_norm / (norms[over, None].astype(np.float64) + 1e-7)).astype(weight.dtype)
    return np.empty(0, weight.dtype)


class _Bags(NamedTuple):
    """The entries that count: those in a bag that are not padding."""

    places: Array  # in the flattened input
    picks: Array
    counts: Array  # of each bag
    scales: Array
    winners: Array | None


def _bag_starts(input: Array, offsets: Array | None, include_last_offset: bool) -> Array:
    if (input.ndim, None if offsets is None else offsets.ndim) not in ((2, None), (1, 1)):
        raise ValueError(
            f"embedding_bag: expected 2D input without offsets or 1D input with 1D offsets, got input "
            f"{list(input.shape)} and offsets {None if offsets is None else list(offsets.shape)}"
        )
    if offsets is None:
        return np.arange(len(input) + 1) * input.shape[1]
    starts = _integers("embedding_bag", "offsets", offsets)
    if not include_last_offset:
        starts = np.append(starts, input.size if starts.size else 0)
    if not starts.size or starts[0] != 0 or starts[-1] > input.size or (starts[1:] < starts[:-1]).any():
        raise RuntimeError(
            f"embedding_bag: offsets must start at 0 and rise to at most {input.size}, got {offsets}"
        )
    return starts


@operator(extras=("bags", "table"))
def embedding_bag(
    input: Array,
    weight: Array,
    offsets: Array | None,
    per_sample_weights: Array | None,
    *,
    mode: str,
    include_last_offset: bool,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
    recording: bool,
) -> tuple[Array, _Bags, Array | None]:
    """Without `offsets`, each row of `input` is a bag."""
    if per_sample_weights is not None and per_sample_weights.shape != input.shape:
        raise ValueError(
            f"embedding_bag: per_sample_weights must have the input's shape {list(input.shape)}, "
            f"got {list(per_sample_weights.shape)}"
        )
    starts = _bag_starts(input, offsets, include_last_offset)
    picks = checked_picks("embedding_bag", input, weight.shape, RuntimeError)
    require_float("embedding_bag", weight)
    places = np.flatnonzero(picks[: starts[-1]] != (-1 if padding_idx is None else padding_idx))
    if places.size != picks.size:
        picks, starts = picks[places], np.searchsorted(places, starts)
    counts = np.diff(starts)
    if per_sample_weights is None:
        scales = (1 / counts if mode == "mean" else np.ones(counts.size)).astype(weight.dtype).repeat(counts)
    elif per_sample_weights.dtype == weight.dtype:
        scales = per_sample_weights.reshape(-1)[places]
    else:
        raise RuntimeError(
            f"embedding_bag: per_sample_weights must be {weight.dtype}, got {per_sample_weights.dtype}"
        )
    out, winners = allocate("embedding_bag", (counts.size, weight.shape[1]), weight.dtype), None
    work = picks.size * weight.shape[1]
    if mode == "max":
        winners = np.empty(out.shape, np.int64)
        launch(max_bags, counts.size, weight, picks, starts, out, winners, work=work)
    else:
        launch(sum_bags, counts.size, weight, picks, scales, starts, out, work=work)
    bags = _Bags(places, picks, counts, scales, winners)
    return out, bags, weight[picks] if recording and per_sample_weights is not None else None


@embedding_bag.define_backward
def _embedding_bag_backward(
    grad: Array, bags: _Bags, table: Array, *, scale_grad_by_freq: bool, needs: Any, shapes: Any
) -> tuple[Array | None, ...]:
    of_weight = of_samples = None
    owners = np.arange(bags.counts.size).repeat(bags.counts)
    if bags.winners is not None:
        of_weight, found = np.zeros(shapes[1], grad.dtype), bags.winners >= 0
        cells = bags.winners * grad.shape[1] + np.arange(grad.shape[1])
        np.add.at(of_weight.reshape(-1), cells[found], grad[found])
    elif needs[1]:
        of_weight = _table_gradient(shapes[1], grad, owners, bags.scales, bags.picks, scale_grad_by_freq)
    if needs[3]:
        of_samples = np.zeros(shapes[3], grad.dtype)
        of_samples.reshape(-1)[bags.places] = np.einsum("ij,ij->i", table, grad[owners])
    return None, of_weight, None, of_samples


@operator()
def one_hot(tensor: Array, *, num_classes: int) -> Array:
    if tensor.dtype != np.int64:
        raise RuntimeError(f"one_hot: tensor must be int64, got {tensor.dtype}")
    classes = index(num_classes)
    if not tensor.size and classes < 1:
        raise RuntimeError(f"one_hot: an empty tensor needs a positive num_classes, got {classes}")
    low, high = (int(tensor.min()), int(tensor.max())) if tensor.size else (0, 0)
    classes = high + 1 if classes == -1 else classes
    if low < 0 or high >= classes:
        raise RuntimeError(f"one_hot: classes must lie in [0, {classes}), got {low if low < 0 else high}")
    out = allocate("one_hot", (*tensor.shape, classes), np.int64)
    out[...] = 0
    np.put_along_axis(out, tensor[..., None], 1, -1)
    return out
