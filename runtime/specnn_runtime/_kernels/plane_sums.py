"""The sums of `box_sums` for small planes, which are transposed to put one plane in each lane.

Then every window, stride and edge is a plain sum of whole vectors.
"""

from specnn_runtime._kernels.loops import element, rolled
from specnn_runtime._native import Array, helper, kernel
from specnn_runtime._native.vector import (
    broadcast,
    lanes,
    load,
    prefetch,
    scratch,
    splat,
    store,
    transpose_block,
)


@helper
def _weigh(buffer: Array, at: int, weights: Array) -> None:
    for i in range(weights.size):
        place = at + i * lanes(buffer)
        store(buffer, place, load(buffer, place) * broadcast(weights, i))


@helper
def _sum_axis(buffer: Array, here: int, there: int, stages: Array, stage: int, ranges: Array) -> None:
    before, after, outside, inside = stages[stage, 0], stages[stage, 1], stages[stage, 2], stages[stage, 3]
    first_range, step = stages[stage, 4], lanes(buffer)
    gap = inside * step
    # One loop covers the lines along the axis, whether they lie side by side or one after another.
    if inside == 1:
        blocks, lines, source_gap, target_gap = 1, outside, before * step, after * step
    else:
        blocks, lines, source_gap, target_gap = outside, inside, step, step
    for block in range(blocks):
        for position in range(after):
            low = element(ranges, 2 * (first_range + position))
            taps = element(ranges, 2 * (first_range + position) + 1) - low
            at, to = here + (block * before + low) * gap, there + (block * after + position) * gap
            for _ in range(lines):
                total = load(buffer, at) if taps > 0 else splat(buffer, 0)
                if taps > 1:
                    total += load(buffer, at + gap)
                if taps > 2:
                    total += load(buffer, at + 2 * gap)
                    for tap in range(3, taps):
                        rolled(tap)
                        total += load(buffer, at + tap * gap)
                store(buffer, to, total)
                at, to = at + source_gap, to + target_gap


@kernel
def sum_planes(
    start: int,
    stop: int,
    source: Array,
    target: Array,
    stages: Array,
    ranges: Array,
    source_weights: Array,
    target_weights: Array,
    room: int,
) -> None:
    """An item is a plane for each lane, of (plane, element) arrays. No stage holds over `room` elements.

    A stage sums one axis, from one half of the buffer into the other. It is the axis's size before and after,
    the numbers of elements outside and inside it, and where its ranges start.
    """
    step, size, target_size = lanes(source), source.shape[1], target.shape[1]
    buffer = scratch(source, 2 * (room + step) * step)
    for top in range(start * step, stop * step, step):
        planes, here, there = min(step, len(source) - top), 0, (room + step) * step
        for i in range(0, size, step):
            for line in range(step):
                prefetch(source, (top + step) * size + (i + line) * step)
            transpose_block(source, top * size + i, size, buffer, i * step, step, planes, size - i)
        _weigh(buffer, here, source_weights)
        for stage in range(len(stages)):
            _sum_axis(buffer, here, there, stages, stage, ranges)
            here, there = there, here
        _weigh(buffer, here, target_weights)
        for i in range(0, target_size, step):
            for line in range(step):
                prefetch(target, (top + step) * target_size + (i + line) * step)
            to = top * target_size + i
            transpose_block(buffer, here + i * step, step, target, to, target_size, target_size - i, planes)
