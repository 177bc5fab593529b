"""Rules that say an operator's call as a formula, which can then be fused."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from specnn_formula import tree as trees
from specnn_formula.formula import UNIT, Axes, names_of
from specnn_formula.numpy_code import simplified
from specnn_formula.shapes import Extents
from specnn_formula.tree import Node, variable
from specnn_runtime._freeze.graph import Call, Graph, copy
from specnn_runtime._freeze.rules.formulas import axis_names, formula_call
from specnn_runtime._freeze.values import Value, constant
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._operators.arguments import integers
from specnn_runtime._tensor.pointwise import PointwiseFunction

_INT64 = np.dtype(np.int64)
_READABLE = "?bBhHiIqlfd"
# What kernels can do with integers, and what they have no exact formula for.
_INTEGRAL = {"variable", "add", "sub", "mul", "neg", "abs", "where", *trees.COMPARISONS, *trees.LOGIC}
_UNFUSED = {"foreign", "pow"}
_INPUT, _OTHER = variable("input"), variable("other")
_ON_MASKS = {"bitwise_and": _INPUT & _OTHER, "bitwise_or": _INPUT | _OTHER, "bitwise_not": ~_INPUT}
# A kernel takes these powers by multiplying and by square roots.
_EXACT_EXPONENTS = (-2, -1, -0.5, 0.5, 1, 2, 3, 4)


def _lifted(
    call: Call, graph: Graph, tree: Node, inputs: Mapping[str, Value], axes: Sequence[str], kept: Shape
) -> list[Call] | None:
    """The output has the shape `kept`, but for axes of size 1. A write in place becomes a copy."""
    [target] = call.outputs
    values = (target, *inputs.values())
    if not all(value.size and value.dtype.char in _READABLE for value in values):
        return None
    dtypes = {value.dtype for value in values} - {np.dtype(np.bool_)}
    working = max((dtype for dtype in dtypes if dtype.kind == "f"), default=_INT64 if dtypes else None)
    if not _can_compute(tree, working) or (working is not _INT64 and target.dtype.kind in "iu"):
        return None
    if target.dtype == np.bool_ and not tree.is_mask:
        tree = tree != 0
    is_new = graph.writer(target) and target.is_whole and target.is_dense()
    result = target if is_new else graph.new(target.shape, target.dtype)
    output = graph.new(kept, target.dtype)._replace(buffer=result.buffer)
    fused = formula_call(tree, inputs, axes, output, call.names, working)
    return [fused] if is_new else [fused, copy(result, target)]


@lru_cache(maxsize=4096)
def _can_compute(tree: Node, working: np.dtype[Any] | None) -> bool:
    ops = {node.op for node in trees.walk([tree])}
    return "variable" in ops and (ops <= _INTEGRAL or (working is not None and working.kind == "f"))


def _number(number: float, like: Value) -> Value:
    return constant(np.array(number, like.dtype)).broadcast_to(like.shape)


def function(call: Call, graph: Graph) -> list[Call] | None:
    op: Any = call.op
    [target], dtypes = call.outputs, {value.dtype for value in call.inputs} - {np.dtype(np.bool_)}
    kinds = {dtype.kind for dtype in dtypes}
    if len(dtypes) > 1 or (kinds != {"f"} and target.dtype.kind == "f"):
        return None
    tree = _tree_of(op, "kernel" if kinds == {"f"} else "integers")
    if not dtypes:
        tree = _ON_MASKS.get(op.name, tree)
    last = call.inputs[-1]
    if op.name == "pow" and kinds == {"f"} and last.is_constant and last.size == 1:
        tree = _INPUT**exponent if (exponent := last.array.item()) in _EXACT_EXPONENTS else None
    if tree is None:
        return None
    inputs = {
        name: value.broadcast_to(target.shape) for name, value in zip(op.inputs, call.inputs, strict=True)
    }
    return _lifted(call, graph, tree, inputs, axis_names(len(target.shape)), target.shape)


@lru_cache(maxsize=1024)
def _tree_of(op: PointwiseFunction, variant: str) -> Node | None:
    tree = simplified(op._tree(variant))
    return tree if _UNFUSED.isdisjoint(node.op for node in trees.walk([tree])) else None


def formula(call: Call, graph: Graph) -> list[Call] | None:
    op: Any = call.op
    if len(call.outputs) > 1 or not all(value.size for value in call.inputs):
        return None
    bound, extents = op.bind([value.shape for value in call.inputs])
    [result] = bound.results.values()
    names = [*dict.fromkeys([*names_of(result.axes), *extents])]
    axes = [name for name in names for _ in extents[name]]
    shape = tuple([size for name in names for size in extents[name]])
    inputs = {
        name: value._replace(shape=shape, strides=_steps(value, own, names, extents))
        for (name, own), value in zip(bound.operands.items(), call.inputs, strict=True)
    }
    like = call.outputs[0]._replace(shape=shape)
    inputs |= {name: _number(call.settings[name], like) for name in bound.settings}
    kept = [size if axis in names_of(result.axes) else 1 for axis, size in zip(axes, shape, strict=True)]
    return _lifted(call, graph, result.value, inputs, axes, tuple(kept))


def _steps(value: Value, own: Axes, names: list[str], extents: Extents) -> Shape:
    """Return the strides of an operand with the axes `own` along all of a formula's axes."""
    dims = [(name, n) for axis in own for name in names_of([axis]) or [UNIT] for n in _dims(name, extents)]
    steps = dict(zip(dims, value.steps, strict=True))
    return tuple([steps.get((name, n), 0) for name in names for n in _dims(name, extents)])


def _dims(name: str, extents: Extents) -> range:
    return range(1 if name == UNIT else len(extents[name]))


def conversion(call: Call, graph: Graph) -> list[Call] | None:
    [source] = call.inputs
    axes = axis_names(len(source.shape))
    return _lifted(call, graph, variable("x", axes), {"x": source}, axes, source.shape)


def _reduced(call: Call, graph: Graph, op: str, removed: Sequence[int]) -> list[Call] | None:
    [source] = call.inputs
    if source.dtype != call.outputs[0].dtype or source.dtype.kind != "f":
        return None
    axes = axis_names(len(source.shape))
    tree = trees.reduce(op, variable("x", axes), [axes[axis] for axis in removed])
    kept = tuple([1 if axis in removed else size for axis, size in enumerate(source.shape)])
    return _lifted(call, graph, tree, {"x": source}, axes, kept)


def reduction(call: Call, graph: Graph) -> list[Call] | None:
    return _reduced(call, graph, call.op.name, call.settings["axes"] if call.inputs[0].shape else ())


def global_average(call: Call, graph: Graph) -> list[Call] | None:
    shape, dims = call.outputs[0].shape, call.settings["dims"]
    if math.prod(shape[-dims:]) != 1:
        return None
    return _reduced(call, graph, "mean", range(len(shape) - dims, len(shape)))


def batch_norm(call: Call, graph: Graph) -> list[Call] | None:
    source, *statistics = call.inputs
    if not all(value.is_constant for value in filter(None, statistics)):
        return None
    weight, bias, mean, variance = (value and value.array for value in statistics)
    scale = (1 if weight is None else weight) / np.sqrt(variance.astype(np.float64) + call.settings["eps"])
    by_channel = {"mean": mean, "scale": scale, "shift": np.zeros_like(mean) if bias is None else bias}
    inputs = {
        name: constant(array.astype(source.dtype).reshape(-1, *[1] * len(source.shape[2:])))
        for name, array in by_channel.items()
    }
    inputs = {name: value.broadcast_to(source.shape) for name, value in inputs.items()} | {"x": source}
    tree = (variable("x") - variable("mean")) * variable("scale") + variable("shift")
    return _lifted(call, graph, tree, inputs, axis_names(len(source.shape)), source.shape)


def rms_norm(call: Call, graph: Graph) -> list[Call] | None:
    source, weight = call.inputs
    axes, eps = axis_names(len(source.shape)), call.settings["eps"]
    removed = axes[-len(integers("rms_norm", "normalized_shape", call.settings["normalized_shape"])) :]
    x = variable("x", axes)
    tree = x * trees.call("rsqrt", trees.reduce("mean", x * x, removed) + variable("eps"))
    inputs = {"x": source, "eps": _number(np.finfo(source.dtype).eps if eps is None else eps, source)}
    if weight:
        tree, inputs["weight"] = tree * variable("weight"), weight.broadcast_to(source.shape)
    return _lifted(call, graph, tree, inputs, axes, source.shape)


def halves(call: Call, graph: Graph) -> list[Call] | None:
    """Join two parts of one shape inside the formula that reads them, as a rotary embedding wants."""
    [target], axis = call.outputs, call.settings["axis"]
    readers = graph.readers(target)
    if [part[2::2] for part in call.inputs] != [call.inputs[0][2::2]] * 2 or len(readers) != 1:
        return None
    if not isinstance(readers[0].op, PointwiseFunction) or call.inputs[0].dtype != target.dtype:
        return None
    shape = (*target.shape[:axis], 2, *call.inputs[0].shape[axis:])
    first, second = (
        part._replace(shape=shape, strides=(*part.steps[:axis], 0, *part.steps[axis:]))
        for part in call.inputs
    )
    is_first = constant(np.array([1, 0], target.dtype).reshape(2, *[1] * len(shape[axis + 1 :])))
    inputs = {"is_first": is_first.broadcast_to(shape), "first": first, "second": second}
    tree = trees.call("where", variable("is_first") > 0, variable("first"), variable("second"))
    return _lifted(call, graph, tree, inputs, axis_names(len(shape)), shape)
