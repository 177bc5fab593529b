"""A convolution, or one phase of its transpose, as taps along three axes, and cut into bands.

A band is a run of output pixels: some whole rows, part of one long row, or the planes of several small
images. Kernels stage the input under a band as slabs, each shifted so that a tap reads a plain run of it.
Taps in one column of the window can share a slab, since moving down a row is only an offset.
Where rows are long, so can the taps in one row, at the price of multiplying row by row from unaligned runs.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.multiply import blocks_of, even_block
from specnn_runtime._native import Array


class Axis(NamedTuple):
    """Of `length` outputs, `t` reads `t * stride + offsets[j]` with weight `taps[j]`.

    It is stored at `start + t * step`.
    """

    size: int
    out_size: int
    length: int
    stride: int = 1
    offsets: tuple[int, ...] = (0,)
    taps: tuple[int, ...] = (0,)
    window: int = 1
    start: int = 0
    step: int = 1


class Window(NamedTuple):
    """The sliding window along one axis. `padding` is what comes before the input."""

    size: int
    stride: int
    padding: int
    dilation: int


def forward_axes(
    sizes: Sequence[int], out_sizes: Sequence[int], windows: Sequence[Window]
) -> tuple[Axis, ...]:
    axes = []
    for size, out_size, window in zip(sizes, out_sizes, windows, strict=True):
        taps = tuple(range(window.size))
        offsets = tuple(tap * window.dilation - window.padding for tap in taps)
        axes.append(Axis(size, out_size, out_size, window.stride, offsets, taps, window.size))
    return _three(axes)


def transposed_phases(
    sizes: Sequence[int], out_sizes: Sequence[int], windows: Sequence[Window]
) -> list[tuple[Axis, ...]]:
    """Split a transposed convolution into unstrided ones, one for each remainder by the stride."""

    def phases(size: int, out_size: int, window: Window) -> Iterator[Axis]:
        for start in range(min(window.stride, out_size)):
            reach = {tap: start + window.padding - tap * window.dilation for tap in range(window.size)}
            taps = tuple(tap for tap in reach if reach[tap] % window.stride == 0)
            offsets = tuple(reach[tap] // window.stride for tap in taps)
            count = blocks_of(out_size - start, window.stride)
            yield Axis(size, out_size, count, 1, offsets, taps, window.size, start, window.stride)

    return [_three(axes) for axes in product(*map(phases, sizes, out_sizes, windows))]


def _three(axes: Sequence[Axis]) -> tuple[Axis, ...]:
    """Return depth, height and width, with trailing axes that have no window to speak of merged into one."""
    axes = list(axes)
    while len(axes) > 1 and all(axis == Axis(axis.size, axis.size, axis.size) for axis in axes[-2:]):
        size = axes.pop().size * axes.pop().size
        axes.append(Axis(size, size, size))
    return (*[Axis(1, 1, 1)] * (3 - len(axes)), *axes)


class Bands(NamedTuple):
    """What kernels know of the three axes `z`, `y` and `x`, and of the bands. All steps count elements."""

    batch: int
    in_channels: int
    out_channels: int
    z_size: int
    y_size: int
    x_size: int
    z_count: int
    y_count: int
    x_count: int
    z_stride: int
    y_stride: int
    x_stride: int
    out_start: int
    out_z_step: int
    out_y_step: int
    out_x_step: int
    out_volume: int
    images: int
    rows: int
    columns: int
    halo: int  # rows that a slab has beyond the band's
    margin: int  # likewise, columns
    row_pitch: int  # within a slab
    pitch: int  # between slabs
    total: int


class Banding(NamedTuple):
    """One way to cut the output, with the tables that go with it."""

    bands: Bands
    slabs: Array  # for each slab, its input offsets along z, y and x
    tap_offsets: Array  # for each tap, where its run starts in a channel's slabs

    @property
    def channel_pitch(self) -> int:
        return len(self.slabs) // 3 * self.bands.pitch


class Cut(NamedTuple):
    """The shape of a band."""

    images: int
    rows: int
    columns: int
    shares_rows: bool = False
    shares_columns: bool = False

    @property
    def pixels(self) -> int:
        return self.images * self.rows * self.columns

    def bands(self, batch: int, axes: Sequence[Axis]) -> int:
        z, y, x = axes
        across = blocks_of(y.length, self.rows) * blocks_of(x.length, self.columns)
        return blocks_of(batch, self.images) * z.length * across

    def staged_rows(self, axes: Sequence[Axis]) -> int:
        """The rows that are staged for each channel."""
        z, y, x = axes
        (y_firsts, halo), (x_firsts, _) = _slabs(y, self.shares_rows), _slabs(x, self.shares_columns)
        return len(z.taps) * len(set(y_firsts)) * len(set(x_firsts)) * self.images * (self.rows + halo)


def _slabs(axis: Axis, shared: bool) -> tuple[list[int], int]:
    """Return the offset of each tap's slab along one axis, and how far the slabs go beyond the band."""
    offsets, stride = axis.offsets, axis.stride
    if not shared or not offsets:
        return list(offsets), 0
    firsts = [min(other for other in offsets if (other - own) % stride == 0) for own in offsets]
    return firsts, max((own - first) // stride for own, first in zip(offsets, firsts, strict=True))


def cuts(
    batch: int, axes: Sequence[Axis], most_pixels: int, lanes: int, merges: bool = True
) -> Iterator[Cut]:
    """Yield the band shapes worth comparing."""
    _, y, x = axes
    for parts in range(blocks_of(x.length, most_pixels), blocks_of(x.length, most_pixels) + 4):
        yield Cut(1, 1, min(x.length, blocks_of(blocks_of(x.length, parts), lanes) * lanes))
    for rows in range(2, min(y.length, most_pixels // x.length) + 1):
        yield Cut(1, rows, x.length)
        yield Cut(1, rows, x.length, shares_rows=True)
    for most in range(2, min(batch, most_pixels // (y.length * x.length)) + 1 if merges else 0):
        yield Cut(even_block(batch, most), y.length, x.length)


def banding(
    batch: int, in_channels: int, out_channels: int, axes: Sequence[Axis], cut: Cut, lanes: int
) -> Banding:
    z, y, x = axes
    (y_firsts, halo), (x_firsts, margin) = _slabs(y, cut.shares_rows), _slabs(x, cut.shares_columns)
    row_pitch = blocks_of(cut.columns + margin, lanes) * lanes if margin else cut.columns
    # An odd number of vectors, so that the slabs' runs do not all land in the same cache sets.
    pitch = (blocks_of(cut.images * (cut.rows + halo) * row_pitch, lanes) | 1) * lanes
    corners = product(z.offsets, dict.fromkeys(y_firsts), dict.fromkeys(x_firsts))
    slabs = {slab: index for index, slab in enumerate(corners)}
    tap_offsets = [
        slabs[depth, top, left] * pitch + (row - top) // y.stride * row_pitch + (column - left) // x.stride
        for depth, (row, top), (column, left) in product(
            z.offsets, zip(y.offsets, y_firsts, strict=True), zip(x.offsets, x_firsts, strict=True)
        )
    ]
    plane = y.out_size * x.out_size
    bands = Bands(
        *(batch, in_channels, out_channels),
        *(z.size, y.size, x.size),
        *(z.length, y.length, x.length),
        *(z.stride, y.stride, x.stride),
        *(z.start * plane + y.start * x.out_size + x.start, z.step * plane, y.step * x.out_size, x.step),
        *(z.out_size * plane, cut.images, cut.rows, cut.columns),
        *(halo, margin, row_pitch, pitch, cut.bands(batch, axes)),
    )
    return Banding(bands, np.array(list(slabs), np.int64).ravel(), np.array(tap_offsets, np.int64))


def tap_count(axes: Sequence[Axis]) -> int:
    return math.prod(len(axis.taps) for axis in axes)


def weight_offsets(axes: Sequence[Axis]) -> Array:
    """Where each tap's weight lies in one filter of one channel."""
    z, y, x = axes
    return np.array(
        [(i * y.window + j) * x.window + k for i, j, k in product(z.taps, y.taps, x.taps)], np.int64
    )
