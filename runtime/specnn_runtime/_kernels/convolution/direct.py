"""Convolution as a matrix product, band by band.

The vectors run along the pixels and the weights are broadcast from where they lie, so nothing is repacked and
the result is already channels first. A band's slabs stay in the L2 cache while all the filters sweep them.
"""

from typing import NamedTuple

from specnn_runtime._kernels.convolution.geometry import Bands
from specnn_runtime._kernels.convolution.staging import Movers, band_at, output_at
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, next_panel, panel_width
from specnn_runtime._kernels.matrix.tile import ROW_MULTIPLE
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import lanes, scratch


class Blocks(NamedTuple):
    """How one group's channels and filters are cut, and where its weights lie."""

    groups: int
    channels: int
    filters: int
    taps: int
    channel_block: int
    filter_block: int
    group_step: int
    channel_step: int
    filter_step: int
    direct: int


@kernel
def correlate(
    start: int,
    stop: int,
    engine: Engine,
    movers: Movers,
    source: Array,
    weight: Array,
    bias: Array,
    out: Array,
    tables: tuple[Array, Array, Array],
    g: Bands,
    b: Blocks,
    epilogue: Epilogue,
) -> None:
    """An item is a block of one group's filters over one band."""
    slabs, staged_depths, weight_depths = tables
    filter_blocks = -(-b.filters // b.filter_block)
    staged = scratch(out, b.channel_block * (slabs.size // 3) * g.pitch + lanes(out))
    aside = scratch(out, 0 if b.direct else b.filter_block * g.pitch)
    target, step = (out, g.out_volume) if b.direct else (aside, g.pitch)
    for item in range(start, stop):
        group, band = item // filter_blocks // g.total, band_at(g, item // filter_blocks % g.total)
        filter0 = item % filter_blocks * b.filter_block
        filters, out_channel = min(b.filter_block, b.filters - filter0), group * b.filters + filter0
        pixels, out_at = band.images * band.rows * band.columns, output_at(g, band, out_channel)
        for channel in range(0, b.channels, b.channel_block):
            channels = min(b.channel_block, b.channels - channel)
            call_routine(movers[0], source, group * b.channels + channel, channels, staged, slabs, g, band)
            adds = channel > 0 or (epilogue.accumulates & b.direct) != 0
            for row in range(0, filters, ROW_MULTIPLE):
                rows, at = min(ROW_MULTIPLE, filters - row), out_at * b.direct + row * step
                weight_at = group * b.group_step + (filter0 + row) * b.filter_step + channel * b.channel_step
                pixel = 0
                while pixel < pixels:
                    count = next_panel(out, pixels - pixel)
                    multiply_panel(
                        engine,
                        (rows, count, channels * b.taps),
                        (weight, weight_at, b.filter_step, weight_depths),
                        (staged, pixel, staged_depths),
                        (target, at + pixel, step),
                        (target, at + pixel if adds else ABSENT, step),
                        (bias, out_channel + row if channel == 0 and bias.size else ABSENT),
                    )
                    pixel += count
                if channel + channels == b.channels:
                    activate(epilogue, target, at, step, rows * b.direct, pixels, out_channel + row)
        if not b.direct:
            call_routine(movers[1], aside, step, filters, out, out_at, epilogue.accumulates, g, band)
            for image in range(band.images):
                at, count = out_at + image * g.out_channels * g.out_volume, band.rows * band.columns
                activate(epilogue, out, at, g.out_volume, filters, count, out_channel)


@kernel
def weight_gradient(
    start: int,
    stop: int,
    engine: Engine,
    movers: Movers,
    source: Array,
    grad: Array,
    partials: Array,
    tables: tuple[Array, Array, Array],
    g: Bands,
    b: Blocks,
) -> None:
    """An item is a block of the weights, summed over one share of the bands into that share's partial result.

    Here the pixels are the depth: the slabs are broadcast, and the vectors run along the transposed gradient.
    """
    slabs, tap_rows, _ = tables
    width, most = panel_width(grad), g.images * g.rows * g.columns
    channel_blocks, filter_blocks = -(-b.channels // b.channel_block), -(-b.filters // b.filter_block)
    shares = partials.size // (b.groups * b.group_step)
    staged = scratch(grad, b.channel_block * (slabs.size // 3) * g.pitch)
    panel, sums = scratch(grad, most * width), scratch(grad, b.channel_block * b.taps * b.filter_block)
    pixel_depths, panel_depths = multiples(1, most), multiples(width, most)
    for item in range(start, stop):
        filter0, channel = (
            item % filter_blocks * b.filter_block,
            item // filter_blocks % channel_blocks * b.channel_block,
        )
        share, group = divmod(item // (filter_blocks * channel_blocks), b.groups)
        filters, channels = (
            min(b.filter_block, b.filters - filter0),
            min(b.channel_block, b.channels - channel),
        )
        rows, first_band = channels * b.taps, share * g.total // shares
        for index in range(first_band, (share + 1) * g.total // shares):
            band = band_at(g, index)
            plane = band.rows * band.columns
            call_routine(movers[0], source, group * b.channels + channel, channels, staged, slabs, g, band)
            for column in range(0, filters, width):
                count = min(width, filters - column)
                for image in range(band.images):
                    at = output_at(g, band, image * g.out_channels + group * b.filters + filter0 + column)
                    transpose_rows(
                        engine, grad, at, g.out_volume, panel, image * plane * width, width, count, plane
                    )
                multiply_panel(
                    engine,
                    (rows, count, band.images * plane),
                    (staged, 0, tap_rows, pixel_depths),
                    (panel, 0, panel_depths),
                    (sums, column, b.filter_block),
                    (sums, column if index > first_band else ABSENT, b.filter_block),
                )
        to = (share * b.groups + group) * b.group_step + filter0 * b.filter_step + channel * b.channel_step
        transpose_rows(engine, sums, 0, b.filter_block, partials, to, b.filter_step, rows, filters)
