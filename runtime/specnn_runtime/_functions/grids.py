"""Reading images and volumes at arbitrary points."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.functions.operands import rounded_once

_CUBIC = -0.75  # The slope of the cubic convolution kernel at a distance of one pixel.


def affine(theta: Tensor, sizes: Sequence[int], align_corners: bool) -> Tensor:
    """Return each matrix applied to the centre of every output pixel."""
    centres = [(2 * np.arange(n) + 1 - n) / max(n - align_corners, 1) for n in sizes]
    points = np.stack([*np.meshgrid(*centres, indexing="ij")[::-1], np.ones(sizes)], -1)
    flat = Tensor._wrap(points.reshape(-1, len(sizes) + 1).astype(theta._array.dtype))
    return (flat @ theta.mT).unflatten(1, sizes)


@rounded_once
def sample(input: Tensor, grid: Tensor, mode: str, padding_mode: str, align_corners: bool) -> Tensor:
    """Add up one gather for each corner of the cell around the points."""
    (batch, channels), sizes = input.shape[:2], input.shape[2:]
    coordinates = grid.flatten(1, -2).unsqueeze(1).unbind(-1)[::-1]
    axes = [
        _taps(coordinate, size, math.prod(sizes[axis + 1 :]), mode, padding_mode, align_corners)
        for axis, (coordinate, size) in enumerate(zip(coordinates, sizes, strict=True))
    ]
    pixels, output = input.flatten(2), None
    for (offset, weight), *others in itertools.product(*axes):
        for further, factor in others:
            offset, weight = offset + further, weight * factor
        term = pixels.gather(2, offset.expand(batch, channels, -1)) * weight
        output = term if output is None else output + term
    assert output is not None
    return output.view(batch, channels, *grid.shape[1:-1])


def _taps(
    coordinate: Tensor, size: int, stride: int, mode: str, padding_mode: str, align_corners: bool
) -> list[tuple[Tensor, Tensor]]:
    """Return the offsets and weights of the pixels that the points blend along one axis."""
    position = (coordinate + 1) * ((size - align_corners) / 2) - (not align_corners) / 2
    if mode != "bicubic":
        position = _brought_inside(position, size, padding_mode, align_corners)
    first = position.round() if mode == "nearest" else position.floor()
    after = position - first
    if mode == "nearest":
        weights = {0: first * 0 + 1}  # Tied to the grid, whose gradient is then zero, not None.
    elif mode == "bilinear":
        weights = {0: 1 - after, 1: after}
    else:
        weights = {-1: _far(1 + after), 0: _near(after), 1: _near(1 - after), 2: _far(2 - after)}
    taps = []
    for step, weight in weights.items():
        pixel = first.detach() + step
        if mode == "bicubic":
            pixel = _brought_inside(pixel, size, padding_mode, align_corners)
        inside = (pixel >= 0) & (pixel < size)
        taps.append((pixel.masked_fill(~inside, 0).long() * stride, weight * inside))
    return taps


def _brought_inside(position: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    if padding_mode == "zeros":
        return position
    if padding_mode == "reflection" and (span := size - align_corners):
        edge = 0 if align_corners else -0.5
        position = edge + span - ((position - edge).remainder(2 * span) - span).abs()
    # A point on the border passes no gradient, unlike with clamp.
    return position.masked_fill(position <= 0, 0).masked_fill(position >= size - 1, size - 1)


def _near(distance: Tensor) -> Tensor:
    return ((_CUBIC + 2) * distance - (_CUBIC + 3)) * distance * distance + 1


def _far(distance: Tensor) -> Tensor:
    return (((distance - 5) * distance + 8) * distance - 4) * _CUBIC
