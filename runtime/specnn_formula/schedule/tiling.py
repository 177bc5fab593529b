"""The sizes that a schedule leaves open: of tiles, and so of buffers. None depends on the thread count."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from specnn_formula.schedule.loops import Loops
from specnn_formula.schedule.phases import Phase, Schedule
from specnn_formula.schedule.tasks import Buffer, Role

# Elements in a tile: enough to hide its set-up, and few enough for several arrays to stay in cache.
_TILE = 8192
# A row is cut at multiples of the widest vector, so that only its end needs a mask.
_ROW_MULTIPLE = 64
_CACHE_LINE = 64
# Where elements are read this often, tiles are that much larger, and as narrow as can be. Then the strip that
# all their rows read stays in the first-level cache.
_REREADS = 8
# Tiles grow until partial totals are this small beside the largest array, but leave enough for the threads.
# While the totals are not even that small beside the work, they leave only a few.
_PARTIAL_SHARE, _ENOUGH_TILES, _FEWEST_TILES = 1 / 64, 32, 8

# What one entry of a kernel's table holds, such as ("stride", "input", "#0").
Slot = tuple[object, ...]


class Launch(NamedTuple):
    phase: int
    tiles: int
    work: int


class Tiling(NamedTuple):
    table: list[int]
    launches: list[Launch]
    # Elements in each buffer that passes between phases.
    lengths: dict[Buffer, int]


def slots_of(schedule: Schedule) -> Iterator[Slot]:
    """The entries of the table through which a kernel learns its sizes."""
    yield from (("size", axis) for axis in schedule.order)
    buffers = [*schedule.arrays]
    for number, phase in enumerate(schedule.phases):
        yield from (("tile", number, axis) for axis in phase.tiled)
        yield from (("offset", buffer.name) for buffer in phase.local)
        buffers += phase.local
    yield from (("length", buffer.name) for buffer in buffers)
    yield from (("stride", buffer.name, axis) for buffer in buffers for axis in schedule.axes_of(buffer))
    yield ("scratch",)


def find_tiling(schedule: Schedule, loops: Loops) -> Tiling:
    sizes = dict(loops.sizes)
    entries: dict[Slot, int] = {("scratch",): 0}
    for name, strides in loops.strides.items():
        entries |= {("stride", name, axis): stride for axis, stride in strides.items()}
        entries["length", name] = 1 + sum((sizes[axis] - 1) * stride for axis, stride in strides.items())
    given = [buffer for buffer in schedule.arrays if buffer.role in (Role.OPERAND, Role.RESULT)]
    largest = max(_count(buffer, sizes) for buffer in given)
    launches = []
    for number, phase in enumerate(schedule.phases):
        work = max(math.prod(sizes[axis] for axis in stage.axes) for stage in phase.stages)
        tiles = _tiles(phase, sizes, work, largest)
        counts = _tile_counts(phase, tiles, sizes)
        sizes |= _partial_counts(phase, counts)
        launches.append(Launch(number, math.prod(counts.values()), work))
        entries |= {("tile", number, axis): tile for axis, tile in tiles.items()}
        end = 0  # in bytes, with room for float64
        for buffer in phase.local:
            entries["offset", buffer.name] = end
            end += _rounded_up(8 * _pack(schedule, buffer, sizes | tiles, entries), _CACHE_LINE)
        entries["scratch",] = max(entries["scratch",], end)
    lengths = {buffer: _pack(schedule, buffer, sizes, entries) for buffer in schedule.arrays[len(given) :]}
    entries |= {("size", axis): size for axis, size in sizes.items()}
    return Tiling([entries[slot] for slot in slots_of(schedule)], launches, lengths)


def _tiles(phase: Phase, sizes: dict[str, int], work: int, largest: int) -> dict[str, int]:
    """Fill a tile from the innermost axis outwards, with equal pieces of each axis."""
    tiles = {}
    filled = max(1, work // max(1, math.prod(sizes[axis] for axis in phase.tiled)))
    columns = max((stage.axes for stage in phase.stages), key=len)[-1:]
    rereads = filled > 1 and work >= _REREADS * largest
    for axis in reversed(phase.tiled):
        size = max(1, sizes[axis])
        budget = _TILE if not rereads else 0 if axis in columns else _TILE * _REREADS
        tile = math.ceil(size / math.ceil(size / max(1, budget // filled)))
        tiles[axis] = min(size, _rounded_up(tile, _ROW_MULTIPLE)) if axis in columns else tile
        filled *= tiles[axis]
    partials = [
        task.target
        for stage in phase.stages
        for task in stage.tasks
        if task.target.axes & phase.tile_axes.keys()
    ]
    while True:
        counts = _tile_counts(phase, tiles, sizes)
        growable = [
            (_count(partial, sizes | _partial_counts(phase, counts)), axis)
            for partial in partials
            for extra in partial.axes & phase.tile_axes.keys()
            for axis in phase.tile_axes[extra]
            if counts[axis] > 1
        ]
        length, axis = max(growable, default=(0, ""))
        fewest = _ENOUGH_TILES if length <= work * _PARTIAL_SHARE else _FEWEST_TILES
        if length <= largest * _PARTIAL_SHARE or math.prod(counts.values()) <= fewest:
            return tiles
        tiles[axis] = min(sizes[axis], 2 * tiles[axis])


def _tile_counts(phase: Phase, tiles: dict[str, int], sizes: dict[str, int]) -> dict[str, int]:
    return {axis: math.ceil(sizes[axis] / tile) for axis, tile in tiles.items()}


def _partial_counts(phase: Phase, counts: dict[str, int]) -> dict[str, int]:
    """The sizes of the extra axes of partial totals."""
    return {extra: math.prod(counts[axis] for axis in axes) for extra, axes in phase.tile_axes.items()}


def _pack(schedule: Schedule, buffer: Buffer, sizes: dict[str, int], entries: dict[Slot, int]) -> int:
    """Enter the strides of a contiguous buffer, and return its length."""
    length = 1
    for axis in reversed(schedule.axes_of(buffer)):
        entries["stride", buffer.name, axis] = length
        length *= sizes[axis]
    entries["length", buffer.name] = length
    return length


def _count(buffer: Buffer, sizes: dict[str, int]) -> int:
    return math.prod(sizes[axis] for axis in buffer.axes) * buffer.parts


def _rounded_up(count: int, multiple: int) -> int:
    return math.ceil(count / multiple) * multiple
