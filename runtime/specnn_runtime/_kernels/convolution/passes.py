"""The three passes of a convolution, on contiguous, non-empty, batched arrays of one float dtype."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from specnn_runtime._kernels.convolution import depthwise_3x3
from specnn_runtime._kernels.convolution.channels_last.detour import convolve_by_detour, detour_for
from specnn_runtime._kernels.convolution.geometry import forward_axes, transposed_phases
from specnn_runtime._kernels.convolution.layout import Layout
from specnn_runtime._kernels.convolution.plans import (
    Plan,
    correlation_plan,
    weight_gradient_plan,
)
from specnn_runtime._kernels.convolution.space_to_depth import moved_weights, to_depth, to_space, unstrided
from specnn_runtime._kernels.convolution.staging import movers_for
from specnn_runtime._kernels.convolution.switch import allows_winograd
from specnn_runtime._kernels.convolution.winograd.methods import winograd_gradient, winograd_method
from specnn_runtime._kernels.matrix.engine import engine_for
from specnn_runtime._kernels.matrix.epilogue import Epilogue, no_epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.multiply import transposed_copy
from specnn_runtime._native import Array, empty, get_num_threads, launch
from specnn_runtime._native.replay import Launch


def _planned_launches(
    plans: list[Plan], source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, _: Array
) -> list[Launch]:
    shared = (engine_for(out.dtype), movers_for(out.dtype), source, weight, bias, out)
    return [
        Launch(p.kernel, p.items, *shared, p.tables, p.bands, p.blocks, epilogue, work=p.work) for p in plans
    ]


def _depthwise_3x3_method(layout: Layout, stride: int) -> Method:
    wide, narrow = (layout.out, layout.source) if layout.transposed else (layout.source, layout.out)
    planes, count = depthwise_3x3.Planes(*wide[1:], *narrow[2:]), wide[0] * wide[1]

    def launches(
        source: Array, weight: Array, bias: Array, out: Array, epilogue: Epilogue, _: Array
    ) -> list[Launch]:
        args, work = (source, weight, bias, out, planes), source.size + 2 * out.size
        if layout.transposed and stride == 2:
            return [Launch(depthwise_3x3.spread_by_2, count, *args, work=work)]
        return [
            Launch(
                depthwise_3x3.forward_kernel(stride),
                count,
                *args,
                int(layout.transposed),
                epilogue,
                work=work,
            )
        ]

    return Method("depthwise 3x3", launches)


@lru_cache(maxsize=1024)
def method_for(
    layout: Layout, itemsize: int, threads: int, keeps_weights: bool = False, may_use_winograd: bool = True
) -> Method:
    """Choose a method. With `keeps_weights`, the time that its `prepare` takes does not count against it."""
    if stride := layout.depthwise_3x3_stride:
        return _depthwise_3x3_method(layout, stride)
    shape, along = layout.shape(itemsize), (layout.source[2:], layout.out[2:], layout.windows)
    phases = transposed_phases(*along) if layout.transposed else [forward_axes(*along)]
    tries_winograd = may_use_winograd and layout.suits_winograd(itemsize)
    if tries_winograd and (method := winograd_method(shape, phases[0], threads, keeps_weights)):
        return method
    if layout.transposed and not shape.is_depthwise:
        # Where a phase would use little of each cache line of the weights, they are first laid out anew.
        shape = shape._replace(turned=len(phases) > 1 or all(window.size == 1 for window in layout.windows))
    launches = partial(_planned_launches, [correlation_plan(shape, axes, threads) for axes in phases])
    if shape.is_depthwise:
        return Method("depthwise", launches)
    if not shape.turned:
        return Method("direct", launches, takes_scales=True)
    by_channel = (shape.groups, shape.channels, -1)
    return Method("by phases", launches, lambda weight: transposed_copy(weight.reshape(by_channel)).ravel())


def convolve(source: Array, weight: Array, bias: Array | None, layout: Layout, exact: bool = False) -> Array:
    """Return the convolution of `source`, or its transpose, which is also a convolution's input gradient."""
    if detour := detour_for(layout, source.itemsize, get_num_threads()):
        return convolve_by_detour(detour, source, weight, bias, layout)
    if layout.transposed and (inner := unstrided(layout)):
        deep = convolve(source, moved_weights(weight, inner.weight_shape, layout.windows), None, inner, exact)
        return to_space(deep, layout.out, layout.windows, bias)
    out, epilogue, nonfinite = (
        empty(layout.out, source.dtype),
        no_epilogue(source.dtype),
        np.zeros(1, np.int64),
    )
    bias = epilogue.parameters if bias is None else bias
    for may_use_winograd in (allows_winograd() and not exact, False):
        method = method_for(layout, out.itemsize, get_num_threads(), False, may_use_winograd)
        for run in method.launches(
            source.ravel(), method.prepare(weight), bias, out.ravel(), epilogue, nonfinite
        ):
            run()
        if not nonfinite[0]:
            break
    return out


@lru_cache(maxsize=1024)
def _gradient_plans(layout: Layout, itemsize: int) -> tuple[Plan, Callable[..., bool] | None]:
    shape, axes = layout.shape(itemsize), forward_axes(layout.source[2:], layout.out[2:], layout.windows)
    by_winograd = winograd_gradient(shape, axes) if layout.suits_winograd(itemsize) else None
    return weight_gradient_plan(shape, axes), by_winograd


def weight_gradient(source: Array, grad: Array, layout: Layout) -> Array:
    """Return the gradient of the weights, from the input and the gradient of the output."""
    if layout.transposed:
        source, grad, layout = grad, source, layout.reversed()
    shape = layout.weight_shape
    if inner := unstrided(layout):
        deep = to_depth(source.reshape(layout.source), inner.source, layout.windows)
        return moved_weights(weight_gradient(deep, grad, inner), shape, layout.windows)
    if stride := layout.depthwise_3x3_stride:
        result, planes = empty(shape, grad.dtype), depthwise_3x3.Planes(*layout.source[1:], *layout.out[2:])
        args = (source.ravel(), grad.ravel(), result.ravel(), planes)
        launch(
            depthwise_3x3.weight_gradient_kernel(stride),
            layout.groups,
            *args,
            work=source.size + 2 * grad.size,
        )
        return result
    plan, by_winograd = _gradient_plans(layout, grad.itemsize)
    if by_winograd and allows_winograd():
        result = empty(shape, grad.dtype)
        if not by_winograd(source.ravel(), grad.ravel(), result.ravel()):
            return result
    partials = empty(shape if plan.shares == 1 else (plan.shares, *shape), grad.dtype)
    shared = (engine_for(grad.dtype), movers_for(grad.dtype), source.ravel(), grad.ravel(), partials.ravel())
    launch(plan.kernel, plan.items, *shared, plan.tables, plan.bands, plan.blocks, work=plan.work)
    return partials if plan.shares == 1 else partials.sum(0, out=empty(shape, grad.dtype))
