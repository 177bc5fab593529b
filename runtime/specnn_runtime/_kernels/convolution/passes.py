"""The three passes of a convolution, on contiguous, non-empty, batched arrays of one float dtype."""

from functools import lru_cache

from specnn_runtime._kernels.convolution.geometry import Window, forward_axes, transposed_phases
from specnn_runtime._kernels.convolution.plans import Plan, Shape, correlation_plan, weight_gradient_plan
from specnn_runtime._kernels.convolution.staging import movers_for
from specnn_runtime._kernels.matrix.engine import engine_for
from specnn_runtime._kernels.matrix.epilogue import Epilogue, no_epilogue
from specnn_runtime._native import Array, empty, get_num_threads, launch

Sizes = tuple[int, ...]


@lru_cache(maxsize=1024)
def _correlation_plans(
    source: Sizes,
    out: Sizes,
    itemsize: int,
    windows: tuple[Window, ...],
    groups: int,
    transposed: bool,
    threads: int,
) -> list[Plan]:
    shape = Shape(source[0], groups, source[1] // groups, out[1] // groups, itemsize, transposed)
    along = (source[2:], out[2:], windows)
    phases = transposed_phases(*along) if transposed else [forward_axes(*along)]
    return [correlation_plan(shape, axes, threads) for axes in phases]


@lru_cache(maxsize=1024)
def _gradient_plan(
    source: Sizes, grad: Sizes, itemsize: int, windows: tuple[Window, ...], groups: int
) -> Plan:
    shape = Shape(source[0], groups, source[1] // groups, grad[1] // groups, itemsize)
    return weight_gradient_plan(shape, forward_axes(source[2:], grad[2:], windows))


def convolve(
    source: Array,
    weight: Array,
    bias: Array | None,
    out: Array,
    windows: tuple[Window, ...],
    groups: int,
    transposed: bool = False,
    epilogue: Epilogue | None = None,
) -> None:
    """Fill `out` with the convolution of `source`, or with its transpose, which is also its input gradient."""
    dtype = out.dtype
    epilogue = epilogue or no_epilogue(dtype)
    arrays = (
        source.ravel(),
        weight.ravel(),
        no_epilogue(dtype).parameters if bias is None else bias,
        out.ravel(),
    )
    routines = (engine_for(dtype), movers_for(dtype))
    for plan in _correlation_plans(
        source.shape, out.shape, out.itemsize, windows, groups, transposed, get_num_threads()
    ):
        launch(
            plan.kernel,
            plan.items,
            *routines,
            *arrays,
            plan.tables,
            plan.bands,
            plan.blocks,
            epilogue,
            work=plan.work,
        )


def weight_gradient(source: Array, grad: Array, windows: tuple[Window, ...], groups: int) -> Array:
    """Return the gradient of the weights of the convolution that took `source` to the shape of `grad`."""
    plan = _gradient_plan(source.shape, grad.shape, grad.itemsize, windows, groups)
    shape = (grad.shape[1], source.shape[1] // groups, *(window.size for window in windows))
    partials = empty(shape if plan.shares == 1 else (plan.shares, *shape), grad.dtype)
    routines = (engine_for(grad.dtype), movers_for(grad.dtype))
    arrays = (source.ravel(), grad.ravel(), partials.ravel())
    launch(plan.kernel, plan.items, *routines, *arrays, plan.tables, plan.bands, plan.blocks, work=plan.work)
    return partials if plan.shares == 1 else partials.sum(0)
