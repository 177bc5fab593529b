"""Rules that say an operator's call as a formula, which can then be fused."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

import numpy as np

from specnn_formula import tree as trees
from specnn_formula.formula import UNIT, Axes, names_of
from specnn_formula.shapes import Extents
from specnn_formula.tree import Node, variable
from specnn_runtime._freeze.graph import Call, Graph
from specnn_runtime._freeze.rules.formulas import as_formula, axis_names
from specnn_runtime._freeze.rules.translating import tree_of
from specnn_runtime._freeze.values import Value, constant
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._operators.arguments import integers
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.tensor.copies import convert
from specnn_runtime._operators.tensor.indexing import gather, index, index_put, scatter
from specnn_runtime._tensor.pointwise import PointwiseFunction

_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
_READABLE = "?bBhHiIqlfd"
# What kernels can do with integers.
_INTEGRAL = {"variable", "constant", "helper", "add", "sub", "mul", "neg", "abs", "where"}
_INTEGRAL |= {*trees.COMPARISONS, *trees.LOGIC}
_INPUT, _OTHER = variable("input"), variable("other")
_ON_MASKS = {"bitwise_and": _INPUT & _OTHER, "bitwise_or": _INPUT | _OTHER, "bitwise_not": ~_INPUT}
_ON_MASKS["bitwise_xor"] = _INPUT != _OTHER
# A kernel takes these powers by multiplying and by square roots.
_EXACT_EXPONENTS = (-2, -1, -0.5, 0.5, 1, 2, 3, 4)

_Reducer = Callable[[str, Node], Node]


def _lifted(
    call: Call,
    graph: Graph,
    tree: Node,
    inputs: Mapping[str, Value],
    axes: Sequence[str],
    kept: Shape,
    truncates: bool = False,
) -> list[Call] | None:
    """The output has the shape `kept`, but for axes of size 1. A write in place becomes a copy."""
    [target] = call.outputs
    values = (target, *inputs.values())
    if not all(value.size and value.dtype.char in _READABLE for value in values):
        return None
    dtypes = {value.dtype for value in values} - {np.dtype(np.bool_)}
    working = max((dtype for dtype in dtypes if dtype.kind == "f"), default=_INT64 if dtypes else None)
    if not _can_compute(tree, working) or (
        working is not _INT64 and target.dtype.kind in "iu" and not truncates
    ):
        return None
    if target.dtype == np.bool_ and not tree.is_mask:
        tree = tree != 0
    return as_formula(call, graph, tree, inputs, axes, kept, working)


@lru_cache(maxsize=4096)
def _can_compute(tree: Node, working: np.dtype[Any] | None) -> bool:
    nodes = trees.walk([tree])
    is_integral = all(node.op in _INTEGRAL and not isinstance(node.payload, float) for node in nodes)
    # Without a dtype, masks are computed as floats.
    is_integral &= working is not None or not any(node.op == "helper" for node in nodes)
    return bool(trees.variables_in([tree])) and (is_integral or (working is not None and working.kind == "f"))


def _number(number: float, like: Value) -> Value:
    return constant(np.array(number, like.dtype)).broadcast_to(like.shape)


def function(call: Call, graph: Graph) -> list[Call] | None:
    op: Any = call.op
    [target], dtypes = call.outputs, {value.dtype for value in call.inputs} - {np.dtype(np.bool_)}
    kinds = {dtype.kind for dtype in dtypes}
    if len(dtypes) > 1 or (kinds != {"f"} and target.dtype.kind == "f"):
        return None
    tree = tree_of(op, kinds == {"f"})
    if not dtypes:
        tree = _ON_MASKS.get(op.name, tree)
    last = call.inputs[-1]
    if op.name == "pow" and kinds == {"f"} and last.is_constant and last.size == 1:
        tree = _INPUT**exponent if (exponent := last.array.item()) in _EXACT_EXPONENTS else tree
    if tree is None:
        return None
    inputs = {
        name: value.broadcast_to(target.shape) for name, value in zip(op.inputs, call.inputs, strict=True)
    }
    return _lifted(call, graph, tree, inputs, axis_names(len(target.shape)), target.shape)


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
    [source], [target] = call.inputs, call.outputs
    axes = axis_names(len(source.shape))
    x = variable("x", axes)
    if source.dtype.kind != "f" or target.dtype.kind not in "iu":
        return _lifted(call, graph, x, {"x": source}, axes, source.shape)
    if target.dtype.itemsize < _INT32.itemsize:  # These wrap around.
        wide = graph.new(source.shape, _INT32)
        return [replace(call, outputs=(wide,)), replace(call, inputs=(wide,))]
    # What does not fit, NaN included, gives the least integer, as x86 has it.
    limit = -float(np.iinfo(target.dtype).min)
    tree = trees.call("where", trees.call("abs", x) < limit, x, -limit)
    return _lifted(call, graph, tree, {"x": source}, axes, source.shape, truncates=True) if limit else None


def long_indices(call: Call, graph: Graph) -> list[Call] | None:
    """The kernels that index take int64 alone."""
    first = {index: 1, gather: 1, index_put: 2, scatter: 2}.get(cast(Operator, call.op))
    inputs, widening = [*call.inputs], []
    for place in range(first, len(inputs)) if first else [0]:
        if (value := inputs[place]) and value.dtype == _INT32 and value.size:
            inputs[place] = graph.new(value.shape, _INT64)
            if value.is_constant:
                inputs[place] = constant(value.array.astype(_INT64))
            else:
                widening.append(Call(convert, (value,), (inputs[place],), {"dtype": _INT64}))
    return None if tuple(inputs) == call.inputs else [*widening, replace(call, inputs=tuple(inputs))]


def _reduced(
    call: Call,
    graph: Graph,
    removed: Sequence[int],
    reduced: Callable[[Node, _Reducer], Node],
    **numbers: float,
) -> list[Call] | None:
    """`reduced` takes the input, and a function that reduces a tree over the removed axes."""
    [source] = call.inputs
    if source.dtype != call.outputs[0].dtype or source.dtype.kind != "f":
        return None
    axes = axis_names(len(source.shape))
    gone = [name for axis, name in enumerate(axes) if axis in removed]
    tree = reduced(variable("x", axes), lambda op, value: trees.reduce(op, value, gone))
    inputs = {"x": source} | {name: _number(number, source) for name, number in numbers.items()}
    kept = tuple([1 if axis in removed else size for axis, size in enumerate(source.shape)])
    return _lifted(call, graph, tree, inputs, axes, kept)


def reduction(call: Call, graph: Graph) -> list[Call] | None:
    return _reduced(call, graph, call.settings["axes"], lambda x, reduce: reduce(call.op.name, x))


def variance(call: Call, graph: Graph) -> list[Call] | None:
    def reduced(x: Node, reduce: _Reducer) -> Node:
        centred = x - reduce("mean", x)
        spread = reduce("sum", centred * centred) / variable("freedom")
        return trees.call("sqrt", spread) if call.settings["root"] else spread

    count = call.inputs[0].size // max(call.outputs[0].size, 1)
    freedom = max(count - call.settings["correction"], 0)
    return _reduced(call, graph, call.settings["axes"], reduced, freedom=freedom)


def norm(call: Call, graph: Graph) -> list[Call] | None:
    def reduced(x: Node, reduce: _Reducer) -> Node:
        return trees.call("sqrt", reduce("sum", x * x)) if power == 2 else reduce("sum", trees.call("abs", x))

    power = call.settings["p"]
    return _reduced(call, graph, call.settings["axes"], reduced) if power in (1, 2) else None


def logsumexp(call: Call, graph: Graph) -> list[Call] | None:
    def reduced(x: Node, reduce: _Reducer) -> Node:
        peak = reduce("amax", x)
        peak = trees.call("where", trees.call("abs", peak) == math.inf, 0, peak)
        return trees.call("log", reduce("sum", trees.call("exp", x - peak))) + peak

    return _reduced(call, graph, call.settings["axes"], reduced)


def triangle(call: Call, graph: Graph) -> list[Call] | None:
    [source], op = call.inputs, cast(Operator, call.op)
    kept = constant(op.forward(np.ones(source.shape[-2:], np.bool_), **call.settings))
    inputs = {"kept": kept.broadcast_to(source.shape), "x": source, "zero": _number(0, source)}
    tree = trees.call("where", variable("kept"), variable("x"), variable("zero"))
    return _lifted(call, graph, tree, inputs, axis_names(len(source.shape)), source.shape)


def global_average(call: Call, graph: Graph) -> list[Call] | None:
    shape, dims = call.outputs[0].shape, call.settings["dims"]
    if math.prod(shape[-dims:]) != 1:
        return None
    return _reduced(call, graph, range(len(shape) - dims, len(shape)), lambda x, reduce: reduce("mean", x))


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
