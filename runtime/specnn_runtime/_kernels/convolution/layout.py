"""The shapes and windows of one convolution."""

from typing import NamedTuple

from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._kernels.convolution.plans import Shape

Sizes = tuple[int, ...]


class Layout(NamedTuple):
    """A convolution, or its transpose, from an array of shape `source` to one of shape `out`."""

    source: Sizes
    out: Sizes
    windows: tuple[Window, ...]
    groups: int
    transposed: bool

    def reversed(self) -> "Layout":
        """The pass that takes the output's gradient to the input's."""
        return Layout(self.out, self.source, self.windows, self.groups, not self.transposed)

    def shape(self, itemsize: int) -> Shape:
        channels, filters = self.source[1] // self.groups, self.out[1] // self.groups
        return Shape(self.source[0], self.groups, channels, filters, itemsize, self.transposed)

    @property
    def weight_shape(self) -> Sizes:
        wide, narrow = (self.out, self.source) if self.transposed else (self.source, self.out)
        return (narrow[1], wide[1] // self.groups, *(window.size for window in self.windows))

    def suits_winograd(self, itemsize: int) -> bool:
        is_3x3 = [(window.size, window.stride, window.dilation) for window in self.windows] == [(3, 1, 1)] * 2
        return is_3x3 and self.groups == 1 and itemsize == 4

    @property
    def depthwise_3x3_stride(self) -> int:
        """The stride if the kernels for 3x3 depthwise convolution apply, else 0."""
        stride = self.windows[0].stride
        wide, narrow = (self.out, self.source) if self.transposed else (self.source, self.out)
        fits = self.windows == (Window(3, stride, 1, 1),) * 2 and 1 < self.groups == wide[1] == narrow[1]
        return (
            stride if fits and stride <= 2 and narrow[2:] == tuple(-(-n // stride) for n in wide[2:]) else 0
        )
