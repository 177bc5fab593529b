"""Convolution with one filter to a channel. Nothing is reused across channels, so a few are staged at a time,
in the L1 cache, and each is a short sum of shifted runs."""

from typing import Any

from numba.core import cgutils

from specnn_runtime._kernels.convolution.direct import Blocks
from specnn_runtime._kernels.convolution.geometry import Bands
from specnn_runtime._kernels.convolution.staging import Movers, band_at, output_at
from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.panel import members
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import broadcast, lanes, load, scratch, splat, store, sum_lanes
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, no_result, primitive

# A vector of sums for each of this many lines, and the most taps of a column that they take at once.
LINES, TALLEST_COLUMN = 8, 4


@primitive(no_result)
def _sum_lines(
    staged: Argument, weight: Argument, columns: Argument, offset: Argument, target: Argument
) -> None:
    """Compute one vector of each line. The taps of a column, being a line apart, share each load.

    Args:
        staged: `(array, at, line_step)`.
        weight: `(array, at)`.
        columns: For each column of taps its height, its offset in the slabs, its weights' offset and step.
        target: `(array, at, line_step, count, count_step, lines)`. Each line stores `count_step` lanes fewer.
    """
    builder, table = staged.builder, columns.memory
    (source, source_at, source_step), (weights, weight_at) = members(staged), members(weight)
    out, out_at, out_step, count, count_step, lines = members(target)
    blank = Lanes(builder, out.memory.vector, None)
    sums = [cgutils.alloca_once_value(builder, offset.value) for _ in range(LINES)]

    def stepped(at: Any, step: Any, steps: int) -> Any:
        return builder.add(at, builder.mul(step, INT64(steps)))

    with cgutils.for_range_slice(builder, INT64(0), table.size, INT64(4)) as (row, _):
        height, at, tap, tap_step = (table.element(builder.add(row, INT64(field))) for field in range(4))
        at, tap = builder.add(source_at.integer, at), builder.add(weight_at.integer, tap)
        for taps in range(1, TALLEST_COLUMN + 1):
            with builder.if_then(builder.icmp_signed("==", height, INT64(taps))):
                factors = [
                    blank.filled(weights.memory.element(stepped(tap, tap_step, y))) for y in range(taps)
                ]
                for line in range(LINES + taps - 1):
                    vector = source.memory.load(stepped(at, source_step.integer, line))
                    for y in range(max(0, line - LINES + 1), min(taps, line + 1)):
                        total = factors[y] * vector + blank.holding(builder.load(sums[line - y]))
                        builder.store(total.value, sums[line - y])
    for line, slot in enumerate(sums):
        with builder.if_then(builder.icmp_signed("<", INT64(line), lines.integer)):
            place, left = (
                stepped(out_at.integer, out_step.integer, line),
                stepped(count.integer, count_step.integer, -line),
            )
            out.memory.store_first(place, blank.holding(builder.load(slot)), left)


@kernel
def correlate_channels(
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
    """An item is a block of channels over one band. Its lines are rows, or the vectors of a single row."""
    slabs, columns, _ = tables
    n, channel_pitch, per_image = lanes(out), slabs.size // 3 * g.pitch, g.total // g.batch
    blocks = -(-b.groups // b.channel_block)
    line_step, across = (g.row_pitch, n) if g.rows > 1 else (n, LINES * n)
    staged = scratch(out, b.channel_block * channel_pitch + LINES * line_step + n)
    aside = scratch(out, 0 if b.direct else b.channel_block * g.pitch)
    target, step = (out, g.out_volume) if b.direct else (aside, g.pitch)
    mode = flush_subnormals(out)
    for item in range(start, stop):
        # In the order of memory: by image, then by channel, then down the plane.
        image, block = divmod(item // per_image, blocks)
        band, channel0 = band_at(g, image * per_image + item % per_image), block * b.channel_block
        channels, out_at = min(b.channel_block, b.groups - channel0), output_at(g, band, channel0)
        call_routine(movers[0], source, channel0, channels, staged, slabs, g, band)
        for channel in range(channels):
            offset = broadcast(bias, channel0 + channel) if bias.size else splat(out, 0)
            for row in range(0, band.rows, LINES):
                for x in range(0, band.columns, across):
                    at = channel * channel_pitch + row * g.row_pitch + x
                    to, left = out_at * b.direct + channel * step + row * band.columns + x, band.columns - x
                    _sum_lines(
                        (staged, at, line_step),
                        (weight, (channel0 + channel) * b.group_step),
                        columns,
                        offset,
                        (target, to, band.columns, left, 0, band.rows - row)
                        if g.rows > 1
                        else (target, to, n, left, n, LINES),
                    )
        if not b.direct:
            call_routine(movers[1], aside, step, channels, out, out_at, 0, g, band)
        activate(epilogue, out, out_at, g.out_volume, channels, band.rows * band.columns, channel0)
    restore_subnormals(mode)


@kernel
def channel_weight_gradient(
    start: int,
    stop: int,
    engine: Engine,
    movers: Movers,
    source: Array,
    grad: Array,
    grad_weight: Array,
    tables: tuple[Array, Array, Array],
    g: Bands,
    b: Blocks,
) -> None:
    """An item is a block of channels over all the bands. Each tap keeps a vector of sums until the end."""
    slabs, staged_depths, _ = tables
    n, channel_pitch = lanes(grad), slabs.size // 3 * g.pitch
    staged, sums = (
        scratch(grad, b.channel_block * channel_pitch + n),
        scratch(grad, b.channel_block * b.taps * n),
    )
    for item in range(start, stop):
        channel0 = item * b.channel_block
        channels = min(b.channel_block, b.groups - channel0)
        for slot in range(channels * b.taps):
            store(sums, slot * n, splat(grad, 0))
        for index in range(g.total):
            band = band_at(g, index)
            pixels = band.rows * band.columns
            call_routine(movers[0], source, channel0, channels, staged, slabs, g, band)
            for channel in range(channels):
                grad_at = output_at(g, band, channel0 + channel)
                # Three taps share each load of the gradient; past the last tap they repeat it.
                for tap in range(0, b.taps, 3):
                    slot0 = channel * b.taps + tap
                    slot1, slot2 = slot0 + min(1, b.taps - 1 - tap), slot0 + min(2, b.taps - 1 - tap)
                    at0, at1, at2 = staged_depths[slot0], staged_depths[slot1], staged_depths[slot2]
                    sum0, sum1, sum2 = load(sums, slot0 * n), load(sums, slot1 * n), load(sums, slot2 * n)
                    for pixel in range(0, pixels, n):
                        left = pixels - pixel
                        factor = load(grad, grad_at + pixel, left)
                        sum0 += factor * load(staged, at0 + pixel, left)
                        sum1 += factor * load(staged, at1 + pixel, left)
                        sum2 += factor * load(staged, at2 + pixel, left)
                    store(sums, slot0 * n, sum0)
                    store(sums, slot1 * n, sum1)
                    store(sums, slot2 * n, sum2)
        for slot in range(channels * b.taps):
            grad_weight[channel0 * b.taps + slot] = sum_lanes(load(sums, slot * n))
