"""Convolution with one filter to a channel. Nothing is reused across channels, so a few are staged at a time,
in the L1 cache, and each is a short sum of shifted runs."""

from specnn_runtime._kernels.convolution.direct import Blocks
from specnn_runtime._kernels.convolution.geometry import Bands
from specnn_runtime._kernels.convolution.staging import Movers, band_at, output_at
from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.epilogue import Epilogue, activate
from specnn_runtime._kernels.matrix.subnormals import flush_subnormals, restore_subnormals
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.routines import call_routine
from specnn_runtime._native.vector import broadcast, lanes, load, scratch, splat, store, sum_lanes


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
    """An item is a block of channels over one band. Four vectors at a time hide the latency of the sums."""
    slabs, staged_depths, weight_depths = tables
    n, channel_pitch, per_image = lanes(out), slabs.size // 3 * g.pitch, g.total // g.batch
    blocks = -(-b.groups // b.channel_block)
    staged = scratch(out, b.channel_block * channel_pitch + 4 * n)
    aside = scratch(out, 0 if b.direct else b.channel_block * g.pitch)
    target, step = (out, g.out_volume) if b.direct else (aside, g.pitch)
    mode = flush_subnormals(out)
    for item in range(start, stop):
        # In the order of memory: by image, then by channel, then down the plane.
        image, block = divmod(item // per_image, blocks)
        band, channel0 = band_at(g, image * per_image + item % per_image), block * b.channel_block
        channels, pixels = min(b.channel_block, b.groups - channel0), band.rows * band.columns
        out_at = output_at(g, band, channel0)
        call_routine(movers[0], source, channel0, channels, staged, slabs, g, band)
        for channel in range(channels):
            offset = broadcast(bias, channel0 + channel) if bias.size else splat(out, 0)
            for pixel in range(0, pixels, 4 * n):
                sum0 = sum1 = sum2 = sum3 = offset
                for tap in range(b.taps):
                    factor = broadcast(weight, (channel0 + channel) * b.group_step + weight_depths[tap])
                    at = channel * channel_pitch + pixel + staged_depths[tap]
                    sum0 += factor * load(staged, at)
                    sum1 += factor * load(staged, at + n)
                    sum2 += factor * load(staged, at + 2 * n)
                    sum3 += factor * load(staged, at + 3 * n)
                to, left = out_at * b.direct + channel * step + pixel, pixels - pixel
                store(target, to, sum0, left)
                store(target, to + n, sum1, left - n)
                store(target, to + 2 * n, sum2, left - 2 * n)
                store(target, to + 3 * n, sum3, left - 3 * n)
        if not b.direct:
            call_routine(movers[1], aside, step, channels, out, out_at, 0, g, band)
        activate(epilogue, out, out_at, g.out_volume, channels, pixels, channel0)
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
    staged, sums = scratch(grad, b.channel_block * channel_pitch), scratch(grad, b.channel_block * b.taps * n)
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
