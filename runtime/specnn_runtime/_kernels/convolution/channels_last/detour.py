"""Convolving images that lie channels first by way of the channels-last kernel.

With narrow vectors that kernel is a third faster than the one that stages slabs. That pays for turning the
input, the output and the weights when each of their elements takes part in enough multiply-adds.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from specnn_runtime._kernels.convolution.channels_last.direct import direct_method
from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.matrix.epilogue import no_epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import blocks_of, transposed_copy
from specnn_runtime._native import Array, empty
from specnn_runtime._native.cpu import VECTOR_BYTES

# Costs, in multiply-adds: to turn an image's element, to pack a weight, and to make the further calls.
_TURN, _PACK, _CALLS = 25, 60, 4_000_000
# A few channels are read where they lie, which takes a look-up for each element.
_GAIN, _GAIN_IN_PLACE = 1.3, 1.12


class Detour(NamedTuple):
    method: Method
    reads_in_place: bool


@lru_cache(maxsize=256)
def detour_for(layout: Layout, itemsize: int, threads: int) -> Detour | None:
    """Return None where the kernels for channels first should be faster."""
    shape, window = layout.shape(itemsize), math.prod(window.size for window in layout.windows)
    if VECTOR_BYTES > 32 or len(layout.windows) > 2 or layout.groups > 1 or window == 1:
        return None
    if layout.suits_winograd(itemsize):
        return None
    if len(layout.windows) == 1:
        source, out = ((*sizes[:2], 1, sizes[2]) for sizes in (layout.source, layout.out))
        layout = layout._replace(source=source, out=out, windows=(Window(1, 1, 0, 1), *layout.windows))
    in_place, weights = shape.channels < shape.lanes, math.prod(layout.weight_shape)
    multiply_adds = (
        weights * shape.batch * math.prod((layout.source if layout.transposed else layout.out)[2:])
    )
    vectors = max(blocks_of(shape.filters, shape.lanes), 1.6)  # One vector alone waits on its loads.
    turned = math.prod(layout.out) + (0 if in_place else math.prod(layout.source))
    cost = multiply_adds * vectors * shape.lanes / shape.filters + _TURN * turned + _PACK * weights + _CALLS
    if cost > (_GAIN_IN_PLACE if in_place else _GAIN) * multiply_adds:
        return None
    method = direct_method(layout, itemsize, threads, in_place)
    return method and Detour(method, in_place)


def convolve_by_detour(
    detour: Detour, source: Array, weight: Array, bias: Array | None, layout: Layout
) -> Array:
    (batch, filters, *sizes), epilogue = layout.out, no_epilogue(source.dtype)
    if not detour.reads_in_place:
        source = transposed_copy(source.reshape(batch, layout.source[1], -1))
    out = empty((batch, math.prod(sizes), filters), source.dtype)
    arrays = (source.ravel(), detour.method.prepare(weight), epilogue.parameters if bias is None else bias)
    for run in detour.method.launches(*arrays, out.ravel(), epilogue, np.zeros(1, np.int64)):
        run()
    return transposed_copy(out).reshape(layout.out)
