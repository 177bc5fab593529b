"""Rules that choose how values lie in memory, and that copy those which a kernel cannot read as they lie."""

from collections.abc import Sequence
from dataclasses import replace

from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.rules import formulas
from specnn_runtime._freeze.rules.copies import computed_once
from specnn_runtime._freeze.rules.products import takes_strides
from specnn_runtime._freeze.values import Value, constant
from specnn_runtime._kernels.convolution.channels_last import channels_last_method
from specnn_runtime._kernels.convolution.geometry import Window
from specnn_runtime._native import get_num_threads
from specnn_runtime._operators.arguments import per_axis, window_strides
from specnn_runtime._operators.avg_pool import avg_pool
from specnn_runtime._operators.convolution import convolution

CHANNELS_LAST, CHANNELS_FIRST = (0, 2, 3, 1), (0, 1, 2, 3)
_FEW_CHANNELS = 4


def convolve_channels_last(call: Call, graph: Graph) -> list[Call] | None:
    """With the channels side by side, a 1x1 convolution is a plain product, and none stages its input."""
    product, source, [output] = call.settings["product"], call.inputs[0], call.outputs
    if product.geometry is None or product.source_order or len(source.shape) != len(product.weights[0].shape):
        return None
    # A few channels would leave vectors empty, so an image is read as it lies.
    is_image = len(source.shape) == len(CHANNELS_LAST) and source.shape[1] <= _FEW_CHANNELS
    is_first = is_image and source.is_dense() and not source.is_dense(CHANNELS_LAST)
    if graph.census[convolution] == 1 and source.is_dense() and not is_first:
        return None  # It would not repay two transpositions.
    sizes = source.dtype.itemsize, get_num_threads()
    if not channels_last_method(product.geometry, *sizes, product.may_use_winograd, is_first):
        return None
    result = graph.new(output.shape, output.dtype, CHANNELS_LAST)
    settings = {"product": product._replace(source_order=CHANNELS_FIRST if is_first else CHANNELS_LAST)}
    return [replace(call, outputs=(result,), settings=settings), copy(result, output)]


def pool_channels_last(call: Call, graph: Graph) -> list[Call] | None:
    [source], [output], settings = call.inputs, call.outputs, call.settings
    if settings["dims"] != 2 or len(source.shape) != len(CHANNELS_LAST) or source.dtype.char not in "fd":
        return None
    if not source.size or source.steps[1] != source.dtype.itemsize:
        return None
    sizes = per_axis(call.op.name, "kernel_size", settings["kernel_size"], 2, 1)
    strides = window_strides(call.op.name, settings["stride"], sizes)
    paddings = per_axis(call.op.name, "padding", settings["padding"], 2, 0)
    dilations = per_axis(call.op.name, "dilation", settings.get("dilation", 1), 2, 1)
    pooling = {
        "windows": tuple(map(Window, sizes, strides, paddings, dilations)),
        "averages": call.op is avg_pool,
        "counts_padding": settings.get("count_include_pad", True),
        "divisor": settings.get("divisor_override"),
    }
    result = graph.new(output.shape, output.dtype, CHANNELS_LAST)
    return [Call(Op.POOLING, call.inputs, (result,), pooling, call.names), copy(result, output)]


def follow_the_inputs(call: Call, graph: Graph) -> list[Call] | None:
    """Lay a result out as its largest input lies, so that nothing is transposed until a reader needs it."""
    [output] = call.outputs
    # Only an input that varies along all the axes has an order for them.
    long = [axis for axis, size in enumerate(output.shape) if size > 1 or call.op is Op.FORMULA]
    leaders = [
        value
        for value in call.inputs
        if not value.is_constant and value.size and all(value.steps[axis] for axis in long)
    ]
    if not leaders or not graph.writer(output):
        return None
    # Of equals, the latest is the one that this call may be fused with.
    order = max(leaders, key=lambda value: (value.size, graph.last_written(value))).order
    result = output if output.is_dense(order) else graph.new(output.shape, output.dtype, order)
    back = [] if result is output else [copy(result, output)]
    if call.op is Op.FORMULA and order != tuple(sorted(order)):
        return [formulas.reordered(call, order, result), *back]
    return [replace(call, outputs=(result,)), *back] if back else None


def _densely(
    value: Value, order: Sequence[int] | None, graph: Graph, reader: Call, needed: list[Call]
) -> Value:
    if value.is_constant:
        order = range(len(value.shape)) if order is None else order
        inverse = sorted(range(len(order)), key=order.__getitem__)
        return constant(value.permuted(order).array.copy()).permuted(inverse)
    return computed_once(copy(value, graph.new(value.shape, value.dtype, order)), graph, reader, needed)


def walkable_operands(call: Call, graph: Graph) -> list[Call] | None:
    """A formula's loops run in the order of its axes, with a step of one element in the innermost."""
    [output] = call.outputs
    if not output.is_dense():
        result = graph.new(output.shape, output.dtype)
        return [replace(call, outputs=(result,)), copy(result, output)]
    needed: list[Call] = []
    inputs = [*call.inputs]
    for index, order in formulas.plan_of(call).copied.items():
        value = inputs[index]
        own = [axis for axis, step in enumerate(value.strides) if step]
        whole_order = [
            *(axis for axis in range(len(value.shape)) if axis not in own),
            *(own[n] for n in order),
        ]
        inputs[index] = _densely(value.unrepeated(), whole_order, graph, call, needed).broadcast_to(
            value.shape
        )
    return None if tuple(inputs) == call.inputs else [*needed, replace(call, inputs=tuple(inputs))]


def dense_operands(call: Call, graph: Graph) -> list[Call] | None:
    if takes_strides(call) or call.op is Op.RETURN:
        return None
    order = CHANNELS_LAST if call.op is Op.POOLING else None
    if call.op is Op.PRODUCT:
        order = call.settings["product"].source_order
    # What is written in place cannot be a copy, and a product's other inputs lie as its result does.
    movable = call.inputs[:1] if call.op is Op.PRODUCT else call.inputs
    needed: list[Call] = []
    inputs = [
        value
        if not value or not value.size or value.is_dense(order) or value.buffer in call.writes
        else _densely(value, order, graph, call, needed)
        for value in movable
    ]
    new = (*inputs, *call.inputs[len(movable) :])
    return None if new == call.inputs else [*needed, replace(call, inputs=new)]
