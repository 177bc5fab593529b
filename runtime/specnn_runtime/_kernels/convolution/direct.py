"""Convolution as a matrix product, band by band.

The vectors run along the pixels and the weights are broadcast from where they lie, so nothing is repacked and
the result is already channels first. A band's slabs stay in the L2 cache while all the filters sweep them.
"""

from typing import NamedTuple

from specnn_runtime._kernels.convolution.geometry import Bands
from specnn_runtime._kernels.convolution.staging import Band, Movers, band_at, output_at
from specnn_runtime._kernels.matrix.engine import Engine, transpose_rows
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.lookahead import look_ahead, new_lookahead
from specnn_runtime._kernels.matrix.panel import ABSENT, multiples, multiply_panel, next_panel, panel_width
from specnn_runtime._kernels.matrix.tile import ROW_MULTIPLE
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import lanes, load, scratch, splat, sum_lanes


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
    staged_step: int  # between the runs of consecutive taps, or 0 if it varies
    strays: int  # 1 if the last pixel of a plane is left to dot products
    in_place: int  # 1 if the input itself serves as the slabs


@helper
def _staged(
    movers: Movers,
    source: Array,
    channel: int,
    channels: int,
    staged: Array,
    slabs: Array,
    g: Bands,
    b: Blocks,
    band: Band,
) -> int:
    """Stage a band if it needs it, and return where its slabs start."""
    if b.in_place:
        return (band.image * g.in_channels + channel) * g.x_size + band.x
    call_routine(movers[0], source, channel, channels, staged, slabs, g, band)
    return 0


@helper
def _look_at_input(
    lookahead: Array, source: Array, channel: int, channels: int, work: int, g: Bands, band: Band
) -> None:
    """Fetch the input that the middle taps of a band read."""
    plane = g.y_size * g.x_size
    volume = g.z_size * plane
    at = (band.image * g.in_channels + channel) * volume + band.z * g.z_stride * plane
    if band.rows == g.y_count and band.columns == g.x_count and g.z_size == 1:
        look_ahead(lookahead, source, at, g.in_channels * volume, band.images, channels * volume, work)
    else:
        at += band.y * g.y_stride * g.x_size + band.x * g.x_stride
        run = (band.rows + g.halo - 1) * g.y_stride * g.x_size + band.columns * g.x_stride
        look_ahead(lookahead, source, at, volume, channels, run, work)


@helper
def _dot(weight: Array, at: int, column: Array, depth: int) -> float:
    n = lanes(weight)
    even = odd = splat(weight, 0)
    for k in range(0, depth, 2 * n):
        even += load(weight, at + k, depth - k) * load(column, k, depth - k)
        odd += load(weight, at + k + n, depth - k - n) * load(column, k + n, depth - k - n)
    return sum_lanes(even + odd)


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
    filter_blocks, lookahead = -(-b.filters // b.filter_block), new_lookahead()
    staged = (
        source if b.in_place else scratch(out, b.channel_block * (slabs.size // 3) * g.pitch + lanes(out))
    )
    aside = scratch(out, 0 if b.direct else b.filter_block * g.pitch)
    lone, scales = scratch(out, weight_depths.size), epilogue.scales
    target, step = (out, g.out_volume) if b.direct else (aside, g.pitch)
    for item in range(start, stop):
        group, band = item // filter_blocks // g.total, band_at(g, item // filter_blocks % g.total)
        filter0 = item % filter_blocks * b.filter_block
        filters, out_channel = min(b.filter_block, b.filters - filter0), group * b.filters + filter0
        pixels, out_at = band.images * band.rows * band.columns, output_at(g, band, out_channel)
        runs, length = (band.rows, band.columns) if g.margin else (1, pixels)
        for channel in range(0, b.channels, b.channel_block):
            channels = min(b.channel_block, b.channels - channel)
            staged_at = _staged(
                movers, source, group * b.channels + channel, channels, staged, slabs, g, b, band
            )
            following, next_band = channel + channels, band
            if following == b.channels:
                following, next_band = 0, band_at(g, ((item + 1) // filter_blocks) % g.total)
            work = filters * pixels * channels * b.taps
            _look_at_input(
                lookahead, source, group * b.channels + following, b.channel_block, work, g, next_band
            )
            adds = channel > 0 or (epilogue.accumulates & b.direct) != 0
            # A 7x7 plane is three vectors and one pixel, which a dot product does in a sixteenth of the time.
            is_last = band.y + band.rows == g.y_count and band.x + band.columns == g.x_count
            depth, stray = channels * b.taps, b.strays * is_last
            for k in range(depth * stray):
                lone[k] = staged[staged_at + staged_depths[k] + pixels - 1]
            for row in range(0, filters, ROW_MULTIPLE):
                rows, at = min(ROW_MULTIPLE, filters - row), out_at * b.direct + row * step
                weight_at = group * b.group_step + (filter0 + row) * b.filter_step + channel * b.channel_step
                for run in range(runs):
                    pixel, begin, end = (
                        run * length,
                        staged_at + run * (g.row_pitch - length),
                        (run + 1) * length - stray,
                    )
                    while pixel < end:
                        count = next_panel(out, end - pixel)
                        multiply_panel(
                            engine,
                            (rows, count, depth),
                            (weight, weight_at, b.filter_step, weight_depths),
                            (staged, begin + pixel, staged_depths, b.staged_step),
                            (target, at + pixel, step),
                            (target, at + pixel if adds else ABSENT, step),
                            (bias, out_channel + row if channel == 0 and bias.size else ABSENT),
                            lookahead,
                            (scales, out_channel + row if scales.size else ABSENT),
                        )
                        pixel += count
                for index in range(rows * stray):
                    to, total = (
                        at + index * step + pixels - 1,
                        _dot(weight, weight_at + index * b.filter_step, lone, depth),
                    )
                    if scales.size:
                        total *= scales[out_channel + row + index]
                    if channel == 0 and bias.size:
                        total += bias[out_channel + row + index]
                    target[to] = target[to] + total if adds else total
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
    staged = (
        source if b.in_place else scratch(grad, b.channel_block * (slabs.size // 3) * g.pitch + lanes(grad))
    )
    panel, sums = scratch(grad, most * width), scratch(grad, b.channel_block * b.taps * b.filter_block)
    pixel_depths, panel_depths, lookahead = multiples(1, most), multiples(width, most), new_lookahead()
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
            staged_at = _staged(
                movers, source, group * b.channels + channel, channels, staged, slabs, g, b, band
            )
            work, next_band = rows * filters * band.images * plane, band_at(g, (index + 1) % g.total)
            if filters > channels and g.images == 1:
                at = output_at(g, next_band, group * b.filters + filter0)
                look_ahead(lookahead, grad, at, g.out_volume, filters, plane, work)
            else:
                _look_at_input(lookahead, source, group * b.channels + channel, channels, work, g, next_band)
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
                    (staged, staged_at, tap_rows, pixel_depths),
                    (panel, 0, panel_depths, width),
                    (sums, column, b.filter_block),
                    (sums, column if index > first_band else ABSENT, b.filter_block),
                    (sums, ABSENT),
                    lookahead,
                )
        to = (share * b.groups + group) * b.group_step + filter0 * b.filter_step + channel * b.channel_step
        transpose_rows(engine, sums, 0, b.filter_block, partials, to, b.filter_step, rows, filters)
