"""Rules that lead to the attention kernel."""

import math
from dataclasses import replace

import numpy as np

from specnn_formula import interpreter
from specnn_formula import tree as trees
from specnn_formula.tree import Node, variable, variables_in
from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.rules.copies import computed_once
from specnn_runtime._freeze.rules.formulas import axis_names, formula_call, is_pointwise, named_inputs
from specnn_runtime._freeze.rules.products import ZERO, affine
from specnn_runtime._freeze.values import Value, constant, through
from specnn_runtime._kernels.attention.blocks import DROWNING
from specnn_runtime._kernels.attention.passes import additive_mask
from specnn_runtime._operators.attention import attention
from specnn_runtime._operators.matmul import matmul
from specnn_runtime._operators.softmax import softmax

_PLAIN = {"is_causal": False, "enable_gqa": False, "heads_last": False, "dropout_p": 0.0}


def _transposed(value: Value, first: int = -2) -> Value:
    axes = [*range(len(value.shape))]
    axes[first], axes[first + 1] = axes[first + 1], axes[first]
    return value.permuted(axes)


def is_native(call: Call) -> bool:
    """Whether the attention kernel can do the whole call."""
    return not call.inputs[4] and all(value.size for value in (*call.inputs[:3], call.outputs[0]))


def split_heads(call: Call, graph: Graph) -> list[Call] | None:
    """Attend to views of a multi-head layer's packed projections."""
    packed, mask, seed = call.inputs
    if seed or not packed.size:
        return None
    heads, order = call.settings["heads"], (0, 2, 1, 3) if call.settings["batch_first"] else (1, 2, 0, 3)

    def by_head(value: Value) -> Value:
        width, step = value.shape[2] // heads, value.strides[2]
        split = value._replace(
            shape=(*value.shape[:2], heads, width), strides=(*value.strides[:2], width * step, step)
        )
        return split.permuted(order)

    width = packed.shape[2] // 3
    parts = [by_head(packed.sliced(2, part * width, width)) for part in range(3)]
    settings = _PLAIN | {"scale": None, "is_causal": call.settings["is_causal"]}
    return [Call(attention, (*parts, mask, None), (by_head(call.outputs[0]),), settings)]


def from_products(call: Call, graph: Graph) -> list[Call] | None:
    """Find `softmax(scale * (query @ key) + mask) @ value`, however the scale and the mask are spelled."""
    weights, value = call.inputs
    normalizing = graph.private_source(weights, softmax, call)
    if not normalizing or not _is_reshaped(weights, normalizing.outputs[0]) or len(value.shape) < 2:
        return None
    [scores], rank = normalizing.inputs, len(normalizing.inputs[0].shape)
    if normalizing.settings.get("logarithm") or normalizing.settings["axis"] != rank - 1:
        return None
    needed: list[Call] = []
    scale, mask, last = 1.0, None, normalizing
    if adjusting := graph.private_source(scores, Op.FORMULA, normalizing):
        found = graph.may_delay(adjusting, call) and _scale_and_mask(adjusting, scores, graph, call, needed)
        if not found:
            return None
        (scores, scale, mask), last = found, adjusting
    scoring = graph.source(scores, matmul, call)
    if not scoring or graph.readers(scores) != [last] or not _is_reshaped(scores, scoring.outputs[0]):
        return None
    query, key = scoring.inputs
    batch = scores.shape[:-2]
    if min(len(query.shape), len(key.shape)) < 2 or call.outputs[0].shape[:-2] != weights.shape[:-2]:
        return None
    made = scoring.outputs[0].shape[:-2]
    sides = [_rebatched(side, made, batch, graph) for side in (query, _transposed(key))]
    sides += [_rebatched(side, weights.shape[:-2], batch, graph) for side in (value, call.outputs[0])]
    if None in sides or call.outputs[0].dtype.char not in "fd":
        return None
    return [*needed, Call(attention, (*sides[:3], mask, None), (sides[3],), _PLAIN | {"scale": scale})]


def _is_reshaped(view: Value, written: Value) -> bool:
    """Whether the view differs at most in how the leading axes are grouped."""
    is_alike = len(view.shape) > 1 and view.shape[-2:] == written.shape[-2:]
    return is_alike and view.is_whole and view.is_dense() and written.is_dense()


def _rebatched(side: Value, own: tuple[int, ...], batch: tuple[int, ...], graph: Graph) -> Value | None:
    """Regroup the leading axes of matrices, which broadcast to `own`, as `batch`."""
    old, new = (graph.new(leading + side.shape[-2:], side.dtype) for leading in (own, batch))
    return through(new, old, side.broadcast_to(old.shape))


def _scale_and_mask(
    formula: Call, result: Value, graph: Graph, reader: Call, needed: list[Call]
) -> tuple[Value, float, Value | None] | None:
    """Take apart the formula between the first product and the softmax. Return the scores first."""
    tree, [output] = formula.settings["tree"], formula.outputs
    named = named_inputs(formula)
    name = next((name for name, view in named.items() if graph.private_source(view, matmul, formula)), None)
    if name is None or not is_pointwise(tree) or not _is_uniform(formula, named[name]):
        return None
    if not (scores := through(result, output, named[name])):
        return None
    numbers = {
        name: value.unrepeated().array.item()
        for name, value in named.items()
        if value.is_constant and not any(value.steps)
    }
    line = _masked_line(tree, variables_in([tree])[name], numbers)
    if line is None or not variables_in([line[0]]).keys() <= numbers.keys():
        return None
    scale, offset = float(interpreter.run([line[0]], numbers, np.float64)[0]), line[1]
    if not 0 < scale < math.inf:
        return None
    if offset is ZERO:
        return scores, scale, None
    inputs = {name: through(result, output, named[name]) for name in variables_in([offset])}
    views = {name: view for name, view in inputs.items() if view}
    if not views or len(views) < len(inputs):
        return None
    shape = np.broadcast_shapes(*(view.unrepeated().shape for view in views.values()))
    mask = graph.new(shape, result.dtype)
    views = {name: view._replace(shape=shape) for name, view in views.items()}
    masking = formula_call(offset, views, axis_names(len(shape)), mask, ("mask",), mask.dtype)
    return scores, scale, mask._replace(buffer=computed_once(masking, graph, reader, needed).buffer)


def _is_uniform(formula: Call, scores: Value) -> bool:
    return bool(formula.settings["working"] == scores.dtype == formula.outputs[0].dtype)


def _masked_line(tree: Node, x: Node, numbers: dict[str, float]) -> tuple[Node, Node] | None:
    """Do `affine`, and take filling with a hugely negative number for adding it."""
    if tree.op != "where":
        return affine(tree, x)
    condition, *branches = tree.args
    is_filled = [
        branch.op == "variable" and numbers.get(branch.payload, 0) <= DROWNING for branch in branches
    ]
    if sum(is_filled) != 1 or x.payload in variables_in([condition]):
        return None
    line = _masked_line(branches[is_filled.index(False)], x, numbers)
    if line is None:
        return None
    offsets = [branch if filled else line[1] for branch, filled in zip(branches, is_filled, strict=True)]
    return line[0], trees.call("where", condition, *offsets)


def share_heads(call: Call, graph: Graph) -> list[Call] | None:
    """Read keys and values whose heads the model repeats from before it does. The kernel shares them."""

    def unrepeated(side: Value) -> Value:
        made = graph.source(side, Op.COPY, call)
        if not made or len(side.shape) < 3 or not is_native(call):
            return side
        repeats = made.inputs[0].size // made.inputs[0].unrepeated().size
        *batch, heads, keys, features = side.shape
        *outer, step, key_step, feature_step = side.strides
        if repeats == 1 or heads % repeats:
            return side
        groups = side._replace(
            shape=(*batch, heads // repeats, repeats, keys, features),
            strides=(*outer, step * repeats, step, key_step, feature_step),
        )
        source = through(groups, made.outputs[0], made.inputs[0])
        return source.permuted([*range(len(batch) + 1), -2, -1]) if source and not source.steps[-3] else side

    query, key, value, *rest = call.inputs
    inputs = (query, unrepeated(key), unrepeated(value), *rest)
    return None if inputs == call.inputs else [replace(call, inputs=inputs)]


def readable_operands(call: Call, graph: Graph) -> list[Call] | None:
    """The kernel wants rows without gaps, and a dense mask of numbers to add."""
    if not is_native(call):
        return None
    needed: list[Call] = []
    dtype, keys = call.inputs[0].dtype, call.inputs[1].shape[-2]

    def readable(side: Value) -> Value:
        (rows, columns), (row_step, step) = side.shape[-2:], side.steps[-2:]
        if (columns == 1 or step == dtype.itemsize) and (rows == 1 or row_step) and min(side.steps) >= 0:
            return side
        return computed_once(copy(side, graph.new(side.shape, dtype)), graph, call, needed)

    def additive(mask: Value) -> Value:
        shape = (1, 1, *mask.unrepeated().shape)[min(2, len(mask.shape)) :]
        shape = (*shape[:-1], keys) if shape[-2:] == (1, 1) else shape
        if mask.shape == shape and mask.dtype == dtype and mask.is_dense():
            return mask
        if mask.is_constant:
            return constant(additive_mask(mask.array, keys, dtype))
        tree = trees.call("where", variable("x"), 0, -math.inf) if mask.dtype == np.bool_ else variable("x")
        added, inputs = graph.new(shape, dtype), {"x": mask.broadcast_to(shape)}
        masking = formula_call(tree, inputs, axis_names(len(shape)), added, ("mask",), dtype)
        return added._replace(buffer=computed_once(masking, graph, call, needed).buffer)

    *sides, mask, seed = call.inputs
    inputs = (*map(readable, sides), mask and additive(mask), seed)
    return None if inputs == call.inputs else [*needed, replace(call, inputs=inputs)]
