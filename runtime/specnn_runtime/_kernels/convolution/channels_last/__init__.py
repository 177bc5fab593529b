"""Convolution and pooling of images whose channels lie last, for weights that are prepared once."""

from functools import lru_cache

from specnn_runtime._kernels.convolution.channels_last.depthwise import depthwise_method
from specnn_runtime._kernels.convolution.channels_last.direct import direct_method
from specnn_runtime._kernels.convolution.channels_last.winograd import winograd_method
from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.packed.product import fixed_product


@lru_cache(maxsize=1024)
def channels_last_method(
    layout: Layout,
    itemsize: int,
    threads: int,
    may_use_winograd: bool = True,
    source_is_channels_first: bool = False,
) -> Method | None:
    """Choose a method that writes (batch, height, width, channel), or return None if there is none.

    `layout` and the weights have their usual shapes, with the channels before the pixels. The activation gets
    runs that are whole pixels or lie within one, and 0 for their channel.
    """
    if len(layout.windows) != 2 or 0 in layout.source or 0 in layout.out:
        return None
    shape = layout.shape(itemsize)
    if shape.is_depthwise:
        return None if layout.transposed or source_is_channels_first else depthwise_method(layout, itemsize)
    if not (layout.transposed or source_is_channels_first) and layout.groups == 1:
        if layout.source[2:] == layout.out[2:] and all(
            w[:3] == Window(1, 1, 0, 1)[:3] for w in layout.windows
        ):
            pixels = shape.batch * layout.out[2] * layout.out[3]
            return fixed_product(pixels, shape.filters, shape.channels, itemsize, threads)
        tries_winograd = may_use_winograd and layout.suits_winograd(itemsize)
        if tries_winograd and (method := winograd_method(layout, threads)):
            return method
    return direct_method(layout, itemsize, threads, source_is_channels_first)
