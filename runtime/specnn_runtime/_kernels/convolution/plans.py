"""Choosing a convolution's kernel, bands and blocks, by a rough count of the cycles that each choice costs."""

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.convolution import depthwise, direct
from specnn_runtime._kernels.convolution.direct import Blocks
from specnn_runtime._kernels.convolution.geometry import (
    Axis,
    Bands,
    Cut,
    banding,
    cuts,
    tap_count,
    weight_offsets,
)
from specnn_runtime._kernels.convolution.staging import is_direct
from specnn_runtime._kernels.matrix.multiply import (
    CACHE_BYTES,
    DEEPEST_BLOCK,
    MULTIPLY_ADDS_PER_ELEMENT,
    blocks_of,
    even_block,
)
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array, Kernel
from specnn_runtime._native.cpu import VECTOR_BYTES

# Costs, in vector multiply-adds: to stage a vector, to deliver one, and to fetch a weight for a band.
_STAGE, _DELIVER, _FETCH_WEIGHT = 12, 10, 0.5
_L1_BYTES = 20 * 1024
_MOST_PIXELS = 2048
# A weight gradient is cut into at least this many items. It is fixed, so that sums are the same on any machine.
_GRADIENT_ITEMS = 8


class Shape(NamedTuple):
    """A convolution's sizes. `channels` and `filters` count one group's, and `flipped` weights lie channels first."""

    batch: int
    groups: int
    channels: int
    filters: int
    itemsize: int
    flipped: bool = False

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.itemsize

    @property
    def is_depthwise(self) -> bool:
        return self.channels == self.filters == 1


class Plan(NamedTuple):
    kernel: Kernel
    items: int
    work: int
    tables: tuple[Array, Array, Array]
    bands: Bands
    blocks: Blocks
    shares: int = 1


def _plan(
    kernel: Kernel,
    items: int,
    s: Shape,
    axes: Sequence[Axis],
    cut: Cut,
    channel_block: int,
    filter_block: int,
) -> Plan:
    cutting = banding(s.batch, s.groups * s.channels, s.groups * s.filters, axes, cut, s.lanes)
    window, taps = math.prod(axis.window for axis in axes), tap_count(axes)
    steps = (s.filters * window, window) if s.flipped else (window, s.channels * window)
    weight_depths = np.add.outer(np.arange(channel_block) * steps[0], weight_offsets(axes)).ravel()
    sizes = (s.groups, s.channels, s.filters, taps, channel_block, filter_block)
    blocks = Blocks(*sizes, s.channels * s.filters * window, *steps, int(is_direct(cutting.bands)))
    outputs = s.batch * s.groups * s.filters * math.prod(axis.count for axis in axes)
    work = outputs * (2 + s.channels * taps // MULTIPLY_ADDS_PER_ELEMENT)
    return Plan(
        kernel,
        items,
        work,
        (cutting.slabs, cutting.depths(channel_block), weight_depths),
        cutting.bands,
        blocks,
    )


def _staged_vectors(s: Shape, axes: Sequence[Axis], cut: Cut) -> int:
    return cut.staged_rows(axes) * blocks_of(cut.columns, s.lanes)


def _fitting(
    s: Shape, axes: Sequence[Axis], channels: int, budget: int, most: int, merges: bool
) -> list[Cut]:
    """Return the cuts whose slabs for `channels` channels fit in `budget` bytes; there is always one."""
    unshared = budget // (channels * max(1, tap_count(axes)) * s.itemsize)
    narrow = cuts(s.batch, axes, min(most, max(unshared, PANEL_VECTORS * s.lanes)), s.lanes, merges)
    wide = cuts(s.batch, axes, most, s.lanes, merges)
    return [
        *narrow,
        *(cut for cut in wide if cut.staged_rows(axes) * cut.columns * channels * s.itemsize <= budget),
    ]


def _channel_cut(s: Shape, axes: Sequence[Axis]) -> tuple[Cut, int]:
    """Return a depthwise band, and how many channels to stage at a time."""

    def cost(cut: Cut) -> float:
        rounds = blocks_of(cut.rows * cut.columns, 4 * s.lanes)
        return cut.count(1, axes) * (
            100 + _STAGE * _staged_vectors(s, axes, cut) + 8 * rounds * tap_count(axes)
        )

    cut = min(_fitting(s, axes, 1, _L1_BYTES, _MOST_PIXELS, merges=False), key=cost)
    staged_bytes = max(1, cut.staged_rows(axes)) * cut.columns * s.itemsize
    return cut, even_block(s.groups, min(_L1_BYTES // staged_bytes, max(1, s.groups // _GRADIENT_ITEMS)))


def correlation_plan(s: Shape, axes: Sequence[Axis], threads: int) -> Plan:
    if s.is_depthwise:
        cut, block = _channel_cut(s, axes)
        items = cut.count(s.batch, axes) * blocks_of(s.groups, block)
        return _plan(depthwise.correlate_channels, items, s, axes, cut, block, 1)
    taps = tap_count(axes)
    channel_block = even_block(
        s.channels, DEEPEST_BLOCK // max(1, taps), 4 if s.channels > 4 and taps < 32 else 1
    )

    def cost(choice: tuple[Cut, int]) -> float:
        cut, splits = choice
        vectors, filters = blocks_of(math.prod(cut), s.lanes), blocks_of(s.filters, splits)
        # Narrow tiles wait on their loads.
        steps = max(vectors, 1.2 + 0.7 * vectors) + _FETCH_WEIGHT
        item = s.channels * (filters * taps * steps + _STAGE * _staged_vectors(s, axes, cut))
        item += filters * vectors * _DELIVER * (cut.images > 1)
        return blocks_of(s.groups * cut.count(s.batch, axes) * splits, threads) * item

    splits = {1, *(count for count in (2, threads // 2, threads) if 0 < count <= s.filters // 8)}
    candidates = _fitting(s, axes, channel_block, CACHE_BYTES, _MOST_PIXELS, merges=True)
    cut, split = min(product(candidates, sorted(splits)), key=cost)
    filter_block = blocks_of(s.filters, split)
    items = s.groups * cut.count(s.batch, axes) * blocks_of(s.filters, filter_block)
    return _plan(direct.correlate, items, s, axes, cut, channel_block, filter_block)


def weight_gradient_plan(s: Shape, axes: Sequence[Axis]) -> Plan:
    if s.is_depthwise:
        cut, block = _channel_cut(s, axes)
        return _plan(depthwise.channel_weight_gradient, blocks_of(s.groups, block), s, axes, cut, block, 1)
    taps = tap_count(axes)
    channel_block = even_block(s.channels, DEEPEST_BLOCK // taps)
    filter_block = even_block(s.filters, 256, s.lanes if s.filters < 256 else PANEL_VECTORS * s.lanes)

    def cost(cut: Cut) -> float:
        # Each band loads and stores the sums once, which is worth about a dozen pixels.
        multiplying = taps * blocks_of(filter_block, s.lanes) * (math.prod(cut) + 12)
        return cut.count(s.batch, axes) * (multiplying + _STAGE * _staged_vectors(s, axes, cut))

    cut = min(_fitting(s, axes, channel_block, CACHE_BYTES, 512, merges=True), key=cost)
    blocks = s.groups * blocks_of(s.channels, channel_block) * blocks_of(s.filters, filter_block)
    shares = min(blocks_of(_GRADIENT_ITEMS, blocks), cut.count(s.batch, axes))
    plan = _plan(direct.weight_gradient, shares * blocks, s, axes, cut, channel_block, filter_block)
    return plan._replace(shares=shares)
