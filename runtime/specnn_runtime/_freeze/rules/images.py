"""Rules for what stands between convolutions, and would otherwise need its image channels first."""

from dataclasses import replace

import numpy as np

from specnn_runtime._freeze.graph import Call, Graph, copy
from specnn_runtime._freeze.values import constant
from specnn_runtime._operators.padding import pad
from specnn_runtime._operators.tensor.indexing import index

_IMAGE_AXES = 4
# The nearest pixel is found in float32, which is exact for these.
_EXACT_FACTORS = (1, 2, 4, 8)


def pad_in_the_convolution(call: Call, graph: Graph) -> list[Call] | None:
    """Fold zeros around an image, as TensorFlow's "same" models have them, into the windows."""
    product, padded = call.settings["product"], call.inputs[0]
    layout, padding = product.geometry, graph.private_source(padded, pad, call)
    if (
        not padding
        or not layout
        or layout.transposed
        or not len(layout.source) == len(padded.shape) == _IMAGE_AXES
    ):
        return None
    source, margins = padding.inputs[0], padding.settings["margins"]
    if padding.settings["mode"] != "constant" or padding.settings["value"] or padded != padding.outputs[0]:
        return None
    if len(margins) != len(layout.windows) or not source.size:
        return None
    pairs = [*zip(layout.windows, margins, strict=True)]
    if any(window.padding or not 0 <= before <= after < window.size for window, (before, after) in pairs):
        return None
    windows = tuple([window._replace(padding=before) for window, (before, _) in pairs])
    settings = {"product": product._replace(geometry=layout._replace(source=source.shape, windows=windows))}
    return [replace(call, inputs=(source, None), settings=settings, origins=padding.names + call.names)]


def repeat_pixels(call: Call, graph: Graph) -> list[Call] | None:
    """Enlarging by the nearest pixel is a copy that repeats each one."""
    [source], [output], settings = call.inputs, call.outputs, call.settings
    if settings["mode"] != "nearest" or not output.size or not graph.writer(output):
        return None
    factors = [after / before for before, after in zip(source.shape, output.shape, strict=True)]
    scales = zip(settings["scales"], factors[2:], strict=True)
    if any(factor not in _EXACT_FACTORS or scale not in (None, factor) for scale, factor in scales):
        return None
    result = graph.new(output.shape, output.dtype, source.order if source.is_whole else None)
    axes = [*zip(source.shape, map(int, factors), source.steps, result.strides, strict=True)]
    shape = tuple([count for size, factor, _, _ in axes for count in (size, factor)])
    read = tuple([stride for _, _, step, _ in axes for stride in (step, 0)])
    written = tuple([stride for _, factor, _, step in axes for stride in (factor * step, step)])
    repeating = copy(
        source._replace(shape=shape, strides=read), result._replace(shape=shape, strides=written)
    )
    return [replace(repeating, origins=call.names), copy(result, output)]


def flip_by_indexing(call: Call, graph: Graph) -> list[Call] | None:
    """No kernel walks backwards, so each flipped axis is indexed by its positions in reverse."""
    [source], [output], calls = call.inputs, call.outputs, []
    for axis in call.settings["axes"] if source.shape else ():
        backwards, result = (
            constant(np.arange(source.shape[axis])[::-1]),
            graph.new(source.shape, source.dtype),
        )
        calls.append(
            Call(index, (source, *[None] * (axis % len(source.shape)), backwards), (result,), {}, call.names)
        )
        source = result
    return [*calls, copy(source, output)] if output.size else None
