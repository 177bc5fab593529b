"""Sparse linear maps along single axes, and applying one to each of an array's last axes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from specnn_runtime._kernels.resampling import TILE_COLUMNS, TILE_ROWS, Taps, pick_pixels, resample
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native import Array, empty, launch
from specnn_runtime._native.locks import computed_once

# Building a map costs more than applying it to a few rows, so many short ones are kept, and a few long ones.
_SHORT, _LONG = 2**12, 2**18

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

        # Whether each output is a plain copy of one input, and whether that just doubles every input.
        self.picks = bool((np.diff(starts) == 1).all() and (weights == 1).all())
        self.doubles = self.picks and np.array_equal(sources, np.arange(2 * inputs) // 2)

    @computed_once
    def transposed(self) -> "AxisMap":
        """The map that carries gradients back."""
        _, sources, weights, _ = self.taps
        return AxisMap(self.outputs, self.inputs, weights.dtype, (sources, self._targets, weights))


def axis_map(terms: Callable[..., Terms], inputs: int, outputs: int, dtype: Any, *settings: Any) -> AxisMap:
    """Return the map whose terms are `terms(inputs, outputs, *settings)`."""
    length = max(inputs, outputs)
    build = _short_map if length <= _SHORT else _long_map if length <= _LONG else _new_map
    return build(terms, inputs, outputs, dtype, settings)


def _new_map(terms: Any, inputs: int, outputs: int, dtype: Any, settings: tuple[Any, ...]) -> AxisMap:
    return AxisMap(inputs, outputs, dtype, terms(inputs, outputs, *settings))


_short_map, _long_map = lru_cache(128)(_new_map), lru_cache(4)(_new_map)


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
    if deep.picks and down.picks and across.picks:
        picks = (deep.taps.sources, down.taps.sources, across.taps.sources, across.doubles)
        launch(pick_pixels, prod(target.shape[:3]), as_bits(source), as_bits(target), *picks, work=out.size)
        return out
    tiles = -(-prod(target.shape[:3]) // TILE_ROWS) * len(across.taps.reach)
    arguments = (source, target, deep.taps, down.taps, across.taps, across.widest)
    launch(resample, tiles, *arguments, work=2 * (x.size + out.size))
    return out


def carry_back(maps: Sequence[AxisMap], grad: Array, shape: tuple[int, ...]) -> Array:
    """Return the gradient of an input of `shape` to which `maps` were applied."""
    if not grad.size:
        return np.zeros(shape, grad.dtype)
    return apply_maps([one.transposed for one in maps], grad, empty(shape, grad.dtype))
