"""Convolution as a product whose rows are the output's pixels, read from the input through tables of offsets.

Nothing is unfolded. Only where windows hang over the edge is a band of the input first copied between zeros.
A transposed convolution is one such product for each phase.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.convolution.geometry import Axis, forward_axes, transposed_phases, weight_offsets
from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.convolution.plans import Shape
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import (
    CACHE_BYTES,
    MULTIPLY_ADDS_PER_ELEMENT,
    blocks_of,
    even_block,
    in_panels,
    rounds,
    transposed_copy,
)
from specnn_runtime._kernels.matrix.packed.block import Block, Sweeps, block_routine
from specnn_runtime._kernels.matrix.packed.product import PANEL_BYTES, block_cost, sweeps_for, widest_block
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, empty, helper, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import lanes, load, scratch, splat, store

_MOST_PIXELS = 2048
# Staging an element costs as much as so many multiply-adds.
_STAGE = 6


class Side(NamedTuple):
    """One axis of the image. A band is `band` of its `length` outputs, and reads `span` inputs."""

    size: int
    length: int
    stride: int
    first: int  # the first input under the first output
    band: int
    span: int
    out_step: int


class Bands(NamedTuple):
    """The source is (batch, planes, y, x, pixel), with the channels in either `planes` or `pixel`."""

    batch: int
    images: int  # in a band
    planes: int
    y: Side
    x: Side
    pixel: int
    staged: int  # the elements that a band is copied to, or 0 if it is read in place
    out_start: int
    out_volume: int
    in_one_run: int  # 1 if a band's pixels are evenly spaced in the output


class Filters(NamedTuple):
    """Each group's `filters` are cut into blocks, and all the blocks into `shares`."""

    groups: int
    filters: int
    block: int
    shares: int
    left_step: int  # between groups
    weight_step: int


@helper
def _stage(source: Array, staged: Array, g: Bands, image: int, images: int, y0: int, x0: int) -> None:
    """Copy a band's input, with zeros beyond the edges. Each run may spill a vector into the next."""
    n, zero, pitch, to = lanes(source), splat(source, 0), g.x.span * g.pixel, 0
    before = min(max(0, -x0), g.x.span) * g.pixel
    inside = max(0, min(g.x.span, g.x.size - x0) * g.pixel - before)
    for plane in range(image * g.planes, (image + images) * g.planes):
        for y in range(y0, y0 + g.y.span):
            count = inside if 0 <= y < g.y.size else 0
            at = ((plane * g.y.size + y) * g.x.size + x0) * g.pixel
            for index in range(0, before, n):
                store(staged, to + index, zero)
            for index in range(before, before + count, n):
                store(staged, to + index, load(source, at + index, before + count - index))
            for index in range(before + count, pitch, n):
                store(staged, to + index, zero)
            to += pitch


@kernel
def correlate_pixels(
    start: int,
    stop: int,
    routine: int,
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    tables: tuple[Array, Array],
    g: Bands,
    f: Filters,
    s: Sweeps,
    epilogue: Epilogue,
) -> None:
    """An item is a share of the filters over one band."""
    down, across, blocks = -(-g.y.length // g.y.band), -(-g.x.length // g.x.band), -(-f.filters // f.block)
    left, total = scratch(out, g.staged + lanes(out)) if g.staged else source, f.groups * blocks
    mode = flush_subnormals(out)
    for item in range(start, stop):
        band, share = divmod(item, f.shares)
        image, y, x = (
            band // (down * across) * g.images,
            band // across % down * g.y.band,
            band % across * g.x.band,
        )
        images, lines = min(g.images, g.batch - image), min(g.y.band, g.y.length - y)
        y0, x0, columns = (
            y * g.y.stride + g.y.first,
            x * g.x.stride + g.x.first,
            min(g.x.band, g.x.length - x),
        )
        if g.staged and (item == start or share == 0):
            _stage(source, left, g, image, images, y0, x0)
        at = 0 if g.staged else ((image * g.planes * g.y.size + y0) * g.x.size + x0) * g.pixel
        corner = g.out_start + image * g.out_volume + y * g.y.out_step + x * g.x.out_step
        runs, rows = (1, images * lines * columns) if g.in_one_run else (lines, columns)
        for index in range(share * total // f.shares, (share + 1) * total // f.shares):
            group, filter0 = index // blocks, index % blocks * f.block
            filters, channel = min(f.block, f.filters - filter0), group * f.filters + filter0
            weights = group * f.weight_step + filter0 * s.depth
            following = (index + 1) % total // blocks * f.weight_step + (
                index + 1
            ) % blocks * f.block * s.depth
            for run in range(runs):
                left_at, to = (
                    at + group * f.left_step + tables[0][run * g.x.band],
                    corner + run * g.y.out_step,
                )
                block = Block(rows, filters, left_at, weights, following, channel, to + channel)
                call_routine(routine, left, tables, weight, bias, out, s, block, epilogue)
    restore_subnormals(mode)


class _Phase(NamedTuple):
    items: int
    work: int
    arguments: tuple[tuple[Array, Array], Bands, Filters, Sweeps]


def _side(axis: Axis, band: int, out_step: int) -> Side:
    span = (band - 1) * axis.stride + max(axis.offsets) - min(axis.offsets) + 1
    return Side(axis.size, axis.length, axis.stride, min(axis.offsets), band, span, axis.step * out_step)


def _overhangs(axis: Axis) -> bool:
    return min(axis.offsets) < 0 or (axis.length - 1) * axis.stride + max(axis.offsets) >= axis.size


def _bands(shape: Shape, y: Axis, x: Axis, channels_first: bool) -> Iterator[Bands]:
    """Yield the ways to cut the output: parts of a line, some lines, or some images."""
    channels, filters = shape.groups * shape.channels, shape.groups * shape.filters
    planes, pixel = (channels, 1) if channels_first else (1, channels)
    is_dense, line = x.step == y.step == 1, x.out_size * filters
    cuts = {(1, 1, even_block(x.length, _MOST_PIXELS >> halvings)) for halvings in range(6)}
    for parts in (1, 2, 4, 8, 16, 32, 64, 128):
        cuts.add((1, blocks_of(y.length, parts), x.length))
        cuts.add((blocks_of(shape.batch, parts) if is_dense else 1, y.length, x.length))
    for images, lines, columns in sorted(cuts):
        if images * lines * columns <= _MOST_PIXELS:
            sides = _side(y, lines, line), _side(x, columns, filters)
            staged = images * sides[0].span * sides[1].span * channels * (_overhangs(y) or _overhangs(x))
            start, volume = y.start * line + x.start * filters, y.out_size * line
            yield Bands(shape.batch, images, planes, *sides, pixel, staged, start, volume, int(is_dense))


def _band_count(g: Bands) -> int:
    return blocks_of(g.batch, g.images) * blocks_of(g.y.length, g.y.band) * blocks_of(g.x.length, g.x.band)


def _tables(shape: Shape, y: Axis, x: Axis, g: Bands) -> tuple[Array, Array, int]:
    """Return the offsets of a band's pixels and of a window's elements, and the step between groups."""
    height, width = (g.y.span, g.x.span) if g.staged else (y.size, x.size)
    line, plane = width * g.pixel, height * width * g.pixel
    images, lines, columns = np.ogrid[: g.images, : g.y.band, : g.x.band]
    pixels = images * g.planes * plane + lines * y.stride * line + columns * x.stride * g.pixel
    taps = np.add.outer((np.array(y.offsets) - g.y.first) * line, (np.array(x.offsets) - g.x.first) * g.pixel)
    if g.planes > 1:
        return (
            pixels.ravel(),
            np.add.outer(np.arange(shape.channels) * plane, taps).ravel(),
            shape.channels * plane,
        )
    return pixels.ravel(), np.add.outer(taps, np.arange(shape.channels)).ravel(), shape.channels


def _phase(shape: Shape, axes: Sequence[Axis], threads: int, channels_first: bool) -> _Phase:
    _, y, x = axes
    depth, width = shape.channels * len(y.taps) * len(x.taps), PANEL_BYTES // shape.itemsize
    s = sweeps_for(np.arange(depth), 0, shape.itemsize)
    widest = min(widest_block(s, shape.itemsize), blocks_of(shape.filters, width) * width)

    def cost(choice: tuple[Bands, int, int]) -> float:
        g, block, shares = choice
        runs, rows = (1, g.images * g.y.band * g.x.band) if g.in_one_run else (g.y.band, g.x.band)
        blocks = blocks_of(shape.groups * blocks_of(shape.filters, block), shares)
        item = blocks * runs * block_cost(rows, min(block, shape.filters), s)
        is_bulky = g.staged * shape.itemsize > CACHE_BYTES
        return rounds(_band_count(g) * shares, threads) * (item + _STAGE * (1 + is_bulky) * g.staged / depth)

    blocks = sorted({even_block(shape.filters, widest // parts, width) for parts in (1, 2, 4)})
    shares = [1, *(threads * count for count in (1, 2, 4, 8))]
    g, block, share = min(product(_bands(shape, y, x, channels_first), blocks, shares), key=cost)
    pixels, depths, left_step = _tables(shape, y, x, g)
    f = Filters(
        shape.groups, shape.filters, block, share, left_step, blocks_of(shape.filters, width) * width * depth
    )
    outputs = shape.batch * y.length * x.length * shape.groups * shape.filters
    arguments = ((pixels, depths), g, f, sweeps_for(depths, g.x.out_step, shape.itemsize))
    return _Phase(_band_count(g) * share, outputs * (1 + depth // MULTIPLY_ADDS_PER_ELEMENT), arguments)


def _packed(shape: Shape, phases: list[Array], channels_first: bool, weight: Array) -> Array:
    """Lay weights out as (phase, group, panel, depth, filter), given each phase's taps."""
    width, window = PANEL_BYTES // shape.itemsize, weight[0, 0].size
    if shape.flipped:
        weight = transposed_copy(weight.reshape(shape.groups, shape.channels, -1))
    groups = [in_panels(group, width) for group in weight.reshape(shape.groups, shape.filters, -1)]
    panels = (np.stack(groups) if len(groups) > 1 else groups[0]).reshape(-1, shape.channels * window, width)
    channel_step, tap_step = (1, shape.channels) if shape.flipped else (window, 1)
    packed, at = empty((len(panels) * shape.channels * sum(map(len, phases)) * width,), weight.dtype), 0
    for taps in phases:
        order = np.add.outer(taps * tap_step, np.arange(shape.channels) * channel_step)
        part = packed[at : at + len(panels) * order.size * width].reshape(len(panels), -1, width)
        panels.take((order.T if channels_first else order).ravel(), 1, part, "clip")
        at += part.size
    return packed


def direct_method(layout: Layout, itemsize: int, threads: int, channels_first: bool) -> Method | None:
    """Return None where groups are too narrow to fill half a vector, or some outputs lie under no window."""
    shape, along = layout.shape(itemsize), (layout.source[2:], layout.out[2:], layout.windows)
    all_axes = transposed_phases(*along) if layout.transposed else [forward_axes(*along)]
    if (shape.groups > 1 and 2 * shape.filters < shape.lanes) or not all(
        y.taps and x.taps for _, y, x in all_axes
    ):
        return None
    phases = [_phase(shape, axes, threads, channels_first) for axes in all_axes]
    ends = [0, *accumulate(shape.groups * phase.arguments[2].weight_step for phase in phases)]

    def launches(
        source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, _: Array
    ) -> list[Launch]:
        routine = block_routine(out.dtype)
        return [
            Launch(
                correlate_pixels,
                p.items,
                routine,
                source,
                weight[at:],
                bias,
                out,
                *p.arguments,
                epilogue,
                work=p.work,
            )
            for p, at in zip(phases, ends, strict=False)
        ]

    name = "by channels" if channels_first else "by taps"
    if layout.transposed:
        name += f", in phases {[weight_offsets(axes).tolist() for axes in all_axes]}"
    taps = [weight_offsets(axes) for axes in all_axes]
    return Method(f"packed {name}", launches, partial(_packed, shape, taps, channels_first))
