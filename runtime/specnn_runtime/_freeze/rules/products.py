"""Rules for convolutions and linear layers whose weights are constant.

A product's inputs are its source, what it adds its result to or None, and the operands of its epilogue.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from specnn_formula import interpreter
from specnn_formula import tree as trees
from specnn_formula.tree import Node, as_node, variables_in
from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.rules.copies import computed_once
from specnn_runtime._freeze.rules.formulas import is_pointwise
from specnn_runtime._freeze.values import through
from specnn_runtime._kernels.formula.epilogue import Varies
from specnn_runtime._kernels.matrix.compact.product import left_pitch
from specnn_runtime._kernels.matrix.compact.streaming import MOST_PARTS
from specnn_runtime._native import Array
from specnn_runtime._operators.convolution import convolution, layout_of
from specnn_runtime._operators.matmul import matmul

ZERO, ONE = as_node(0), as_node(1)


class Product(NamedTuple):
    """`epilogue(scale * (source x weights) + bias + addend, *operands)`, which is `settings["product"]`."""

    # Values or compact matrices, one after another along the filters' axis.
    weights: tuple[Any, ...]
    bias: Array | None
    scale: Array | None = None
    # None for a linear layer.
    geometry: Any = None
    may_use_winograd: bool = True
    # The order of the axes in memory, if it is not C's.
    source_order: tuple[int, ...] | None = None
    epilogue: Node | None = None
    # How each of the epilogue's variables varies.
    varies: tuple[Varies, ...] = ()
    # That of compact weights.
    format: str | None = None


def takes_strides(call: Call) -> bool:
    """Whether it can read an input that has gaps."""
    return call.op in (Op.FORMULA, Op.COPY, Op.TAKE, Op.PUT) if isinstance(call.op, Op) else call.op.strided


def _with(call: Call, **changes: Any) -> dict[str, Product]:
    return {"product": call.settings["product"]._replace(**changes)}


def with_fixed_weights(call: Call, graph: Graph) -> list[Call] | None:
    source, weight, *rest = call.inputs
    bias = rest[0] if rest else None
    [output] = call.outputs
    if source.is_constant or not weight.is_constant or (bias and not bias.is_constant):
        return None
    if source.dtype.char not in "fd" or not (source.size and output.size):
        return None
    product = Product((weight,), bias and bias.array)
    if call.op is matmul:
        if len(weight.shape) != 2:
            return None
        product = product._replace(weights=(weight.permuted((1, 0)),))
    if call.op is convolution:
        geometry = dict(call.settings)
        is_exact = geometry.pop("exact", False)
        layout = layout_of(source.shape, weight.shape, **geometry)
        product = product._replace(geometry=layout, may_use_winograd=not is_exact)
    return [Call(Op.PRODUCT, (source, None), call.outputs, {"product": product}, call.names)]


def with_compact_weights(call: Call, graph: Graph) -> list[Call] | None:
    (source, bias), matrix = call.inputs, call.settings["weight"]
    if source.is_constant or (bias and not bias.is_constant) or not source.size:
        return None
    product = Product((matrix,), bias and bias.array, format=matrix.format)
    return [Call(Op.PRODUCT, (source, None), call.outputs, {"product": product}, call.names)]


def round_the_source(call: Call, graph: Graph) -> list[Call] | None:
    """Give int8 weights integers to multiply."""
    product, source = call.settings["product"], call.inputs[0]
    if product.format != "int8" or ((writer := graph.writer(source)) and writer.op is Op.ROUND):
        return None
    rounded = graph.new((*source.shape[:-1], left_pitch("int8", source.shape[-1])), source.dtype)
    needed: list[Call] = []
    rounded = computed_once(Call(Op.ROUND, (source,), (rounded,)), graph, call, needed)
    return [*needed, replace(call, inputs=(rounded, *call.inputs[1:]))]


def filter_axis(call: Call) -> int:
    product, rank = call.settings["product"], len(call.outputs[0].shape)
    return rank - 1 if product.geometry is None else rank - len(product.weights[0].shape) + 1


def affine(tree: Node, x: Node) -> tuple[Node, Node] | None:
    """Return the slope and the offset, if the tree is `slope * x + offset`."""
    if tree is x:
        return ONE, ZERO
    if x.payload not in variables_in([tree]):
        return ZERO, tree
    lines = [affine(arg, x) for arg in tree.args] if tree.op in ("add", "sub", "neg", "mul", "div") else []
    if not lines or None in lines:
        return None
    slopes, offsets = zip(*filter(None, lines), strict=True)
    if tree.op in ("add", "sub", "neg"):
        moving = [slope for slope in slopes if slope is not ZERO]
        is_plain = tree.op == "add" and len(moving) == 1
        return moving[0] if is_plain else trees.call(tree.op, *slopes), trees.call(tree.op, *offsets)
    if tree.op == "mul" and slopes[0] is ZERO:
        slopes, offsets = slopes[::-1], offsets[::-1]
    if slopes[1] is not ZERO:
        return None
    scaled = ZERO if offsets[0] is ZERO else trees.call(tree.op, *offsets)
    return trees.call(tree.op, slopes[0], offsets[1]), scaled


def is_sum(call: Call) -> bool:
    """Whether a formula only adds two inputs of its own dtype."""
    tree = call.settings["tree"]
    is_plain = tree.op == "add" and all(arg.op == "variable" for arg in tree.args)
    return is_plain and [value.dtype for value in call.inputs] == [call.outputs[0].dtype] * 2


class _Match(NamedTuple):
    """A product whose whole result a pointwise formula turns into an output of the same layout."""

    call: Call
    place: int  # among the formula's inputs
    varies: tuple[Varies, ...]

    def merged(self, formula: Call, inputs: tuple[Any, ...], **changes: Any) -> list[Call]:
        output = self.call.outputs[0]._replace(buffer=formula.outputs[0].buffer)
        names = self.call.names + formula.names
        return [Call(Op.PRODUCT, inputs, (output,), _with(self.call, **changes), names)]


def _match(formula: Call, graph: Graph) -> _Match | None:
    """Of several products, it is the last to run."""
    [output] = formula.outputs
    found = []
    for index, view in enumerate(formula.inputs if is_pointwise(formula.settings["tree"]) else ()):
        call = graph.private_source(view, Op.PRODUCT, formula)
        if call and view.is_whole and view.steps == output.steps and len(call.inputs) == 2:
            found.append((call.position, index, call))
    if not found or any(value.dtype != output.dtype for value in formula.inputs):
        return None
    _, index, call = max(found)
    view, result, axis = formula.inputs[index], call.outputs[0], filter_axis(call)
    filters = tuple([result.dtype.itemsize * (n == axis) for n in range(len(result.shape))])
    by_filter = through(view, result, result._replace(strides=filters))
    ways = {
        view.steps: Varies.BY_ELEMENT,
        by_filter and by_filter.steps: Varies.BY_COLUMN if _writes_rows(call) else Varies.BY_ROW,
        (0,) * len(view.shape): Varies.NEVER,
    }
    # With a single row, a residual would otherwise pass for a bias.
    if _writes_rows(call) and len(formula.reads) > 1 and view.size > 1:
        ways[view.steps] = Varies.BY_ELEMENT
    if any(value.steps not in ways for value in formula.inputs):
        return None
    varies = [Varies.PRODUCT if value is view else ways[value.steps] for value in formula.inputs]
    return _Match(call, index, tuple(varies))


def _writes_rows(call: Call) -> bool:
    """Whether the filters are the columns of its result. Otherwise each filter has a plane of its own."""
    product = call.settings["product"]
    return product.geometry is None or product.source_order is not None


def fold_scale_and_shift(formula: Call, graph: Graph) -> list[Call] | None:
    """Fold a BatchNorm, or any other constant scale and shift for each filter, into weights and bias."""
    match = _match(formula, graph) if len(formula.reads) == 1 else None
    if not match or match.call.inputs[1] or Varies.BY_ELEMENT in match.varies:
        return None
    tree, product = formula.settings["tree"], match.call.settings["product"]
    line = affine(tree, variables_in([tree])[f"x{match.place}"])
    # Scaling would give a linear layer a copy of weights that it may otherwise read where they lie.
    if line is None or (product.geometry is None and line[0] is not ONE):
        return None
    result, order = match.call.outputs[0], formula.inputs[match.place].order
    leaves = {
        f"x{index}": value.permuted(order).unrepeated().array.ravel()
        for index, value in enumerate(formula.inputs)
        if value.is_constant
    }
    ones = np.ones(result.shape[filter_axis(match.call)])
    slope, offset = (ones * array for array in interpreter.run(line, leaves, np.float64))
    if not np.isfinite(slope).all():
        return None
    bias = (offset if product.bias is None else product.bias * slope + offset).astype(result.dtype)
    scale = product.scale if line[0] is ONE else slope * (1 if product.scale is None else product.scale)
    return match.merged(formula, match.call.inputs, bias=bias, scale=scale)


def accumulate(formula: Call, graph: Graph) -> list[Call] | None:
    """Add the product to a residual, in the residual's own memory if nothing else needs that."""
    match = _match(formula, graph) if is_sum(formula) else None
    if not match or match.call.inputs[1] or Varies.BY_ELEMENT not in match.varies:
        return None
    addend, source = formula.inputs[1 - match.place], match.call.inputs[0]
    is_free = not addend.is_constant and addend.is_whole and addend.buffer is not source.buffer
    if _writes_rows(match.call):
        # The epilogue can read the residual where it lies, which beats copying it.
        if not is_free or graph.readers(addend)[-1] is not formula:
            return None
    elif (geometry := match.call.settings["product"].geometry).transposed or geometry.groups > 1:
        return None
    addend = match.call.outputs[0]._replace(buffer=addend.buffer, offset=addend.offset)
    return match.merged(formula, (source, addend))


def as_epilogue(formula: Call, graph: Graph) -> list[Call] | None:
    """Apply any pointwise formula to each block of the product while that is still in cache."""
    match = _match(formula, graph)
    if not match:
        return None
    geometry = match.call.settings["product"].geometry
    # Channels first, a block may be finished in scratch memory, where its position says nothing.
    if not _writes_rows(match.call) and (geometry.transposed or Varies.BY_ELEMENT in match.varies):
        return None
    operands = [None if n == match.place else value for n, value in enumerate(formula.inputs)]
    inputs = (*match.call.inputs, *operands)
    return match.merged(formula, inputs, epilogue=formula.settings["tree"], varies=match.varies)


def join_siblings(call: Call, graph: Graph) -> list[Call] | None:
    """Make one product of the linear layers that read one source, such as query, key and value."""
    source, format = call.inputs[0], call.settings["product"].format

    def is_sibling(other: Call) -> bool:
        if other.op is not Op.PRODUCT or other.inputs != (source, None) or other.position < call.position:
            return False
        product, output = other.settings["product"], other.outputs[0]
        is_plain = product.geometry is None and len(product.weights) == 1 and graph.may_delay(call, other)
        # Other readers would need their part copied out again.
        return is_plain and product.format == format and all(map(takes_strides, graph.readers(output)))

    siblings = [other for other in graph.readers(source) if is_sibling(other)] if is_sibling(call) else []
    siblings = siblings[:MOST_PARTS] if format else siblings
    if len(siblings) < 2:
        return None
    products = [sibling.settings["product"] for sibling in siblings]
    widths = [product.weights[0].shape[0] for product in products]
    biases = [
        np.zeros(width, source.dtype) if product.bias is None else product.bias
        for product, width in zip(products, widths, strict=True)
    ]
    has_bias = any(product.bias is not None for product in products)
    weights = tuple([product.weights[0] for product in products])
    output = graph.new((*source.shape[:-1], sum(widths)), source.dtype)
    joined = replace(
        call,
        outputs=(output,),
        settings=_with(call, weights=weights, bias=np.concatenate(biases) if has_bias else None),
        origins=tuple([name for sibling in siblings for name in sibling.names]),
    )
    parts = [output.sliced(len(output.shape) - 1, sum(widths[:n]), width) for n, width in enumerate(widths)]
    return [joined, *(copy(part, sibling.outputs[0]) for part, sibling in zip(parts, siblings, strict=True))]
