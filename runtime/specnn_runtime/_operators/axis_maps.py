"""Sparse linear maps along single axes, and applying one to each of an array's last axes."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from math import prod
from typing import Any

import numpy as np

from specnn_runtime._kernels.resampling import TILE_COLUMNS, TILE_ROWS, Taps, resample
from specnn_runtime._native import Array, empty, launch

# Building a short map costs as much as applying it. A long one is too big to keep.
_LONGEST_KEPT = 4096

# For each term of a map: its output, its input and its weight.
Terms = tuple[Array, Array, Array]


class AxisMap:
    """A map from `inputs` values to `outputs` values. Both are at least 1."""

    def __init__(self, inputs: int, outputs: int, dtype: Any, terms: Terms) -> None:
        order = np.argsort(terms[0], kind="stable")
        self.inputs, self.outputs = inputs, outputs
        self._targets, sources, weights = (column[order] for column in terms)
        starts = np.searchsorted(self._targets, np.arange(outputs + 1))
        tiles = np.split(sources, starts[TILE_COLUMNS:-1:TILE_COLUMNS])
        reach = np.array(
            [(tile.min(), np.ptp(tile) + 1) if tile.size else (0, 0) for tile in tiles], np.int64
        )
        self.taps = Taps(starts, sources.astype(np.int64), weights.astype(dtype), reach)
        self.widest = int(reach[:, 1].max())

    @cached_property
    def transposed(self) -> "AxisMap":
        """The map that carries gradients back."""
        _, sources, weights, _ = self.taps
        return AxisMap(self.outputs, self.inputs, weights.dtype, (sources, self._targets, weights))


def axis_map(terms: Callable[..., Terms], inputs: int, outputs: int, dtype: Any, *settings: Any) -> AxisMap:
    """Return the map whose terms are `terms(inputs, outputs, *settings)`."""
    build = _kept_map if max(inputs, outputs) <= _LONGEST_KEPT else _kept_map.__wrapped__
    return build(terms, inputs, outputs, dtype, settings)


@lru_cache(maxsize=128)
def _kept_map(
    terms: Callable[..., Terms], inputs: int, outputs: int, dtype: Any, settings: tuple[Any, ...]
) -> AxisMap:
    return AxisMap(inputs, outputs, dtype, terms(inputs, outputs, *settings))


def picking(sources: Array) -> Terms:
    """Return the terms that copy `sources[i]` to output `i`."""
    return np.arange(sources.size), sources, np.ones(sources.size)


def unchanged(inputs: int, outputs: int) -> Terms:
    return picking(np.arange(inputs))


def spans(begins: Array, ends: Array) -> tuple[Array, Array]:
    """Return the outputs and inputs of terms in which output `i` reads from `begins[i]` to `ends[i]`."""
    lengths = ends - begins
    targets = np.repeat(np.arange(begins.size), lengths)
    return targets, np.arange(targets.size) + (ends - np.cumsum(lengths))[targets]


def apply_maps(maps: Sequence[AxisMap], x: Array, out: Array) -> Array:
    """Fill `out` from `x` with one map for each of their last one to three axes."""
    deep, down, across = [axis_map(unchanged, 1, 1, x.dtype)] * (3 - len(maps)) + [*maps]
    source = x.reshape(-1, deep.inputs, down.inputs, across.inputs)
    target = out.reshape(-1, deep.outputs, down.outputs, across.outputs)
    tiles = -(-prod(target.shape[:3]) // TILE_ROWS) * len(across.taps.reach)
    arguments = (source, target, deep.taps, down.taps, across.taps, across.widest)
    launch(resample, tiles, *arguments, work=2 * (x.size + out.size))
    return out


def carry_back(maps: Sequence[AxisMap], grad: Array, shape: tuple[int, ...]) -> Array:
    """Return the gradient of an input of `shape` to which `maps` were applied."""
    if not grad.size:
        return np.zeros(shape, grad.dtype)
    return apply_maps([one.transposed for one in maps], grad, empty(shape, grad.dtype))
