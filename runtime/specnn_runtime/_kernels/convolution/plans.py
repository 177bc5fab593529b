"""Choosing a convolution's kernel, bands and blocks, by a rough count of what each choice costs."""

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
    rounds,
)
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array, Kernel
from specnn_runtime._native.cpu import VECTOR_BYTES

# Costs, in vector multiply-adds: to stage a vector, to deliver one, and to fetch a weight for a band.
_STAGE, _DELIVER, _FETCH_WEIGHT = 12, 10, 0.5
# The tile is this much slower when it looks its runs up in a table, and again when they are unaligned.
_BY_TABLES, _UNALIGNED = 1.1, 1.03
_L1_BYTES = 20 * 1024
_MOST_PIXELS = 2048
# A weight gradient is cut into at least this many items, whatever the threads, so that sums do not vary.
_GRADIENT_ITEMS = 8


class Shape(NamedTuple):
    """A convolution's sizes, with `channels` and `filters` counting one group's.

    A group's weights lie as (filter, channel, tap); if `flipped`, as (channel, filter, tap); and if also
    `turned`, as (filter, tap, channel).
    """

    batch: int
    groups: int
    channels: int
    filters: int
    itemsize: int
    flipped: bool = False
    turned: bool = False

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self.itemsize

    @property
    def is_depthwise(self) -> bool:
        return self.channels == self.filters == 1 < self.groups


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
    in_place: bool = False,
) -> Plan:
    cutting = banding(s.batch, s.groups * s.channels, s.groups * s.filters, axes, cut, s.lanes)
    window, taps = math.prod(axis.window for axis in axes), tap_count(axes)
    channels, staged_step = np.arange(channel_block), axes[2].size if in_place else cutting.channel_pitch
    staged_depths = np.add.outer(channels * staged_step, cutting.tap_offsets).ravel()
    if s.turned:
        steps = (1, window * s.channels)
        weight_depths = np.add.outer(weight_offsets(axes) * s.channels, channels).ravel()
        staged_depths = staged_depths.reshape(channel_block, taps).T.ravel()
    else:
        steps = (s.filters * window, window) if s.flipped else (window, s.channels * window)
        weight_depths = np.add.outer(channels * steps[0], weight_offsets(axes)).ravel()
    sizes = (s.groups, s.channels, s.filters, taps, channel_block, filter_block)
    if taps > 1:
        staged_step = 0 if cutting.bands.halo or cutting.bands.margin or s.turned else cutting.bands.pitch
    forms = (int(is_direct(cutting.bands)), staged_step, int(_has_stray(s, axes)), int(in_place))
    blocks = Blocks(*sizes, s.channels * s.filters * window, *steps, *forms)
    outputs = s.batch * s.groups * s.filters * math.prod(axis.length for axis in axes)
    work = outputs * (2 + s.channels * taps // MULTIPLY_ADDS_PER_ELEMENT)
    return Plan(kernel, items, work, (cutting.slabs, staged_depths, weight_depths), cutting.bands, blocks)


def _has_stray(s: Shape, axes: Sequence[Axis]) -> bool:
    return s.batch == 1 and not s.flipped and axes[1].length * axes[2].length % s.lanes == 1


def _is_pointwise(axes: Sequence[Axis]) -> bool:
    size = axes[2].size
    return tuple(axes) == (Axis(1, 1, 1), Axis(1, 1, 1), Axis(size, size, size))


def _staged_vectors(s: Shape, axes: Sequence[Axis], cut: Cut) -> int:
    return cut.staged_rows(axes) * (blocks_of(cut.columns, s.lanes) + cut.shares_columns)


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


def _channel_block(s: Shape, axes: Sequence[Axis], cut: Cut) -> int:
    """How many of a depthwise convolution's channels to stage at a time."""
    staged_bytes = max(1, _staged_vectors(s, axes, cut)) * VECTOR_BYTES
    return even_block(s.groups, min(_L1_BYTES // staged_bytes, max(1, s.groups // _GRADIENT_ITEMS)))


def _tap_columns(plan: Plan) -> Array:
    """Chain a channel's taps whose runs are a line apart, as `correlate_channels` takes them."""
    _, offsets, weights = plan.tables
    line = plan.bands.row_pitch if plan.bands.rows > 1 else None
    left, columns = dict(zip(offsets[: plan.blocks.taps].tolist(), weights.tolist(), strict=False)), []
    for at in sorted(left):
        if at in left:
            chain = [left.pop(at)]
            while line and len(chain) < depthwise.TALLEST_COLUMN and at + len(chain) * line in left:
                if len(chain) > 1 and left[at + len(chain) * line] - chain[-1] != chain[1] - chain[0]:
                    break
                chain.append(left.pop(at + len(chain) * line))
            columns.append((len(chain), at, chain[0], chain[1] - chain[0] if chain[1:] else 0))
    return np.array(columns, np.int64).ravel()


def _depthwise_plan(s: Shape, axes: Sequence[Axis]) -> Plan:
    _, y, x = axes
    if y.length > 1:
        tall = (Cut(1, min(rows, y.length), x.length, True, True) for rows in (64, 32, 16, depthwise.LINES))
        fitting = (cut for cut in tall if _staged_vectors(s, axes, cut) * VECTOR_BYTES <= _L1_BYTES)
        cut = next(fitting, Cut(1, min(depthwise.LINES, y.length), x.length, True, True))
    else:
        cut = Cut(1, 1, min(x.length, _MOST_PIXELS), True, True)
    block = _channel_block(s, axes, cut)
    items = cut.bands(s.batch, axes) * blocks_of(s.groups, block)
    plan = _plan(depthwise.correlate_channels, items, s, axes, cut, block, 1)
    return plan._replace(tables=(plan.tables[0], _tap_columns(plan), plan.tables[2]))


def _depthwise_gradient_plan(s: Shape, axes: Sequence[Axis]) -> Plan:
    def cost(cut: Cut) -> float:
        multiplying = 8 * blocks_of(cut.rows * cut.columns, 4 * s.lanes) * tap_count(axes)
        return cut.bands(1, axes) * (100 + _STAGE * _staged_vectors(s, axes, cut) + multiplying)

    cut = min(_fitting(s, axes, 1, _L1_BYTES, _MOST_PIXELS, merges=False), key=cost)
    block = _channel_block(s, axes, cut)
    return _plan(depthwise.channel_weight_gradient, blocks_of(s.groups, block), s, axes, cut, block, 1)


def correlation_plan(s: Shape, axes: Sequence[Axis], threads: int) -> Plan:
    if s.is_depthwise:
        return _depthwise_plan(s, axes)
    taps = tap_count(axes)
    channel_block = even_block(
        s.channels, DEEPEST_BLOCK // max(2, taps), 4 if s.channels > 4 and taps < 32 else 1
    )
    if s.turned and taps > 1:
        # Its depth runs tap by tap, so a last block of fewer channels would need tables of its own.
        channel_block = next(size for size in range(channel_block, 0, -1) if s.channels % size == 0)

    def cost(choice: tuple[Cut, int]) -> float:
        cut, splits = choice
        vectors, filters = blocks_of(cut.pixels, s.lanes), blocks_of(s.filters, splits)
        runs, run = (cut.rows, blocks_of(cut.columns, s.lanes)) if cut.shares_columns else (1, vectors)
        # Narrow tiles wait on their loads.
        steps = runs * max(run, 1.2 + 0.7 * run) * (_UNALIGNED if cut.shares_columns else 1)
        steps = steps * (_BY_TABLES if cut.shares_rows or cut.shares_columns else 1) + _FETCH_WEIGHT
        item = s.channels * (filters * taps * steps + _STAGE * _staged_vectors(s, axes, cut))
        item += filters * vectors * _DELIVER * (cut.images > 1)
        return rounds(s.groups * cut.bands(s.batch, axes) * splits, threads) * item

    splits = {1, *(count for count in (2, threads // 2, threads, 2 * threads) if 0 < count <= s.filters // 8)}
    # Half the cache is left for the next input, where staging does not multiply it.
    candidates = _fitting(
        s, axes, channel_block, CACHE_BYTES // (2 if taps == 1 else 1), _MOST_PIXELS, merges=True
    )
    if len(axes[2].taps) > 1 and not _has_stray(s, axes):
        single = (
            cut._replace(shares_columns=True) for cut in cuts(s.batch, axes, _MOST_PIXELS, s.lanes, False)
        )
        fitting = CACHE_BYTES // (channel_block * VECTOR_BYTES)
        candidates += [cut for cut in single if _staged_vectors(s, axes, cut) <= fitting]
    cut, split = min(product(candidates, sorted(splits)), key=cost)
    filter_block = blocks_of(s.filters, split)
    items = s.groups * cut.bands(s.batch, axes) * blocks_of(s.filters, filter_block)
    # Staging pays when many filters reuse it, or when planes are ragged or would crowd the same cache sets.
    plane_bytes = axes[2].size * s.itemsize
    is_orderly = plane_bytes % VECTOR_BYTES == 0 and (plane_bytes % 4096 != 0 or s.channels <= 32)
    in_place = _is_pointwise(axes) and cut.images == 1 and is_orderly and filter_block <= 128
    return _plan(direct.correlate, items, s, axes, cut, channel_block, filter_block, in_place)


def weight_gradient_plan(s: Shape, axes: Sequence[Axis]) -> Plan:
    if s.is_depthwise:
        return _depthwise_gradient_plan(s, axes)
    taps = tap_count(axes)
    channel_block = even_block(s.channels, DEEPEST_BLOCK // max(2, taps))
    filter_block = even_block(s.filters, 256, s.lanes if s.filters < 256 else PANEL_VECTORS * s.lanes)

    def cost(cut: Cut) -> float:
        # Each band loads and stores the sums once, which is worth about a dozen pixels.
        multiplying = taps * blocks_of(filter_block, s.lanes) * (cut.pixels + 12)
        return cut.bands(s.batch, axes) * (multiplying + _STAGE * _staged_vectors(s, axes, cut))

    cut = min(_fitting(s, axes, channel_block, CACHE_BYTES, 512, merges=True), key=cost)
    blocks = s.groups * blocks_of(s.channels, channel_block) * blocks_of(s.filters, filter_block)
    shares = min(blocks_of(_GRADIENT_ITEMS, blocks), cut.bands(s.batch, axes))
    in_place = _is_pointwise(axes) and cut.images == 1
    plan = _plan(direct.weight_gradient, shares * blocks, s, axes, cut, channel_block, filter_block, in_place)
    return plan._replace(shares=shares)
