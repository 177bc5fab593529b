"""Formulas as calls, and the one rule that fuses them.

A formula's inputs all have the shape of its loops, with a stride of 0 where one repeats. Its output has
size 1 along the axes that it reduces. `settings["tree"]` knows input 0 as x0, and axis 0 as a0.
`settings["working"]` is the dtype of its arithmetic, or None if it only combines masks.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from specnn_formula import tree as trees
from specnn_formula.formula import Formula, Result
from specnn_formula.shapes import Extents
from specnn_formula.tree import REDUCTIONS, Node, variable, variables_in, walk
from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.values import Value, through
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._operators.formula.plans import Plan

# Larger kernels run out of registers, and take long to compile.
_MOST_INPUTS, _MOST_NODES = 12, 160
_MOST_REPEATS = 2

Names = tuple[str, ...]


def axis_names(count: int) -> Names:
    return tuple([f"a{axis}" for axis in range(count)])


def named_inputs(call: Call, prefix: str = "x") -> dict[str, Value]:
    return {f"{prefix}{index}": value for index, value in enumerate(call.inputs)}


def formula_call(
    tree: Node, inputs: Mapping[str, Value], axes: Sequence[str], output: Value, origins: Names, working: Any
) -> Call:
    """Return the call in its normal form, so that calls which compute the same share a tree and a kernel.

    `axes` are the tree's names for the axes of the inputs and the output. A name may span several.
    """
    read = [inputs[name] for name in _variables(tree)]
    kept = [axis for axis, size in enumerate(read[0].shape) if size != 1]
    read = [value.permuted(kept) for value in read]
    distinct = [*dict.fromkeys(read)]
    variables = [(f"x{distinct.index(value)}", tuple(map(bool, value.strides))) for value in read]
    tree = _renamed(tree, tuple(variables), tuple([axes[axis] for axis in kept]))
    return Call(
        Op.FORMULA, tuple(distinct), (output.permuted(kept),), {"tree": tree, "working": working}, origins
    )


def as_formula(
    call: Call,
    graph: Graph,
    tree: Node,
    inputs: Mapping[str, Value],
    axes: Sequence[str],
    kept: Shape,
    working: Any,
) -> list[Call]:
    """Return what takes a call's place: the formula, and a copy unless its result is a buffer of its own."""
    [target] = call.outputs
    is_new = graph.writer(target) and target.is_whole and target.is_dense()
    result = target if is_new else graph.new(target.shape, target.dtype)
    output = graph.new(kept, target.dtype)._replace(buffer=result.buffer)
    fused = formula_call(tree, inputs, axes, output, call.names, working)
    return [fused] if is_new else [fused, copy(result, target)]


@lru_cache(maxsize=4096)
def _variables(tree: Node) -> Names:
    return tuple(variables_in([tree]))


@lru_cache(maxsize=4096)
def _renamed(tree: Node, variables: tuple[tuple[str, tuple[bool, ...]], ...], axes: Names) -> Node:
    """Each variable gets a name and the axes that it varies along. Axis n is the one that was `axes[n]`."""
    new = dict(zip(_variables(tree), variables, strict=True))
    names = axis_names(len(axes))

    def now(old: Sequence[str]) -> list[str]:
        return [name for name, axis in zip(names, axes, strict=True) if axis in old]

    def rule(node: Node, args: list[Node]) -> Node:
        if node.op == "variable":
            name, varies = new[node.payload]
            return variable(name, [axis for axis, does in zip(names, varies, strict=True) if does])
        if node.op == "size":
            return trees.as_node(math.prod(map(trees.size, now([node.payload]))))
        if node.op in REDUCTIONS:
            return trees.reduce(node.op, args[0], now(node.payload))
        return trees.rebuilt(node, args)

    return trees.rewrite([tree], rule)[0]


@lru_cache(maxsize=4096)
def is_pointwise(tree: Node) -> bool:
    return not any(node.op in (*REDUCTIONS, "size") for node in walk([tree]))


def inline(call: Call, graph: Graph) -> list[Call] | None:
    """Compute an input where it is used, if it comes from a formula and nothing else needs it."""
    for index, view in enumerate(call.inputs):
        inner = graph.private_source(view, Op.FORMULA, call)
        if not inner or len(call.inputs) + len(inner.inputs) > _MOST_INPUTS:
            continue
        # What is used many times over, such as a gate for each channel, is better computed once.
        is_repeated = _MOST_REPEATS * view.unrepeated().size < view.size
        if is_repeated and is_pointwise(inner.settings["tree"]):
            continue
        # Neither may compute in another precision than before, and no rounding between them may be lost.
        working = {formula.settings["working"] for formula in (call, inner)} - {None}
        if len(working) > 1 or view.dtype not in (*working, np.bool_):
            continue
        fused = _inlined(call, index, inner, min(working, default=None))
        if fused and _count(fused.settings["tree"]) <= _MOST_NODES:
            return [fused]
    return None


@lru_cache(maxsize=4096)
def _count(tree: Node) -> int:
    return len(walk([tree]))


def _inlined(call: Call, index: int, inner: Call, working: Any) -> Call | None:
    result, inner_tree = inner.outputs[0], inner.settings["tree"]
    parts = _parts(call.inputs[index], result)
    axes = [name for name, sizes in zip(axis_names(len(parts)), parts, strict=True) for _ in sizes]
    inputs, output = [_split(value, parts) for value in call.inputs], _split(call.outputs[0], parts)
    if is_pointwise(inner_tree):
        moved = [through(inputs[index], result, value) for value in inner.inputs]
        places: list[int] | None = []
    elif places := _places(inputs, index, inner):
        shape = (*inputs[0].shape, *(inner.inputs[0].shape[n] for n in _added(places, len(axes))))
        axes += ["added"] * (len(shape) - len(axes))
        inputs, output = [_extended(value, shape) for value in inputs], _extended(output, (1,) * len(shape))
        moved = [_placed(value, places, shape) for value in inner.inputs]
    if places is None or None in moved:
        return None
    # Both trees are first brought to the new axes.
    own = [(f"x{n}", tuple(map(bool, value.steps))) for n, value in enumerate(inputs)]
    theirs = [(f"y{n}", tuple(map(bool, value.steps))) for n, value in enumerate(filter(None, moved))]
    inner_axes = [f"a{places.index(axis)}" if axis in places else "" for axis in range(len(axes))]
    tree = _substituted(
        _renamed(call.settings["tree"], tuple(own), tuple(axes)),
        f"x{index}",
        _renamed(inner_tree, tuple(theirs), tuple(inner_axes)),
    )
    named = dict(zip((name for name, _ in own + theirs), [*inputs, *filter(None, moved)], strict=True))
    return formula_call(tree, named, axis_names(len(axes)), output, inner.names + call.names, working)


@lru_cache(maxsize=4096)
def _substituted(tree: Node, name: str, value: Node) -> Node:
    return trees.substitute([tree], {variables_in([tree])[name]: value})[0]


def _parts(view: Value, written: Value) -> list[Shape]:
    """Cut each axis of the view wherever it runs from one axis of what was written into the next."""
    parts = []
    for size, step in zip(view.shape, view.steps, strict=True):
        cuts = [size]
        for stride in sorted(written.steps, reverse=True):
            if 0 < step < stride < step * cuts[-1] and stride % step == 0 == cuts[-1] % (stride // step):
                cuts.append(stride // step)
        parts.append(tuple([outer // inner for outer, inner in pairwise([*cuts, 1])]))
    return parts


def _split(value: Value, parts: list[Shape]) -> Value:
    axes = [
        (part if size > 1 else 1, step * math.prod(sizes[n + 1 :]))
        for size, step, sizes in zip(value.shape, value.steps, parts, strict=True)
        for n, part in enumerate(sizes)
    ]
    return value._replace(shape=tuple([size for size, _ in axes]), strides=tuple([step for _, step in axes]))


def _places(inputs: list[Value], index: int, inner: Call) -> list[int] | None:
    """Return the reader's axis for each of a reducing formula's. Those past the reader's last are new."""
    view, result = inputs[index], inner.outputs[0]
    axes = [*zip(view.shape, view.steps, strict=True)]
    wanted = [*zip(inner.inputs[0].shape, result.steps, strict=True)]
    if view.offset or sorted(a for a in axes if a[1]) != sorted(a for a in wanted if a[1]):
        return None
    places: list[int] = []
    for own, axis in enumerate(wanted):
        fitting = [n for n, other in enumerate(axes) if other == axis and n not in places]
        # A reduced axis is one with an axis that both formulas walk in the same way, as in `x / mean(x)`.
        alike = [
            n
            for n in fitting
            if axis[1]
            or any(a.buffer is b.buffer and a.steps[n] == b.steps[own] for a in inputs for b in inner.inputs)
        ]
        places.append(alike[0] if alike else max([len(axes) - 1, *places]) + 1)
    # New axes around a repeated result would have the reduction done again and again.
    return None if max(places) >= len(axes) and view.size > result.size else places


def _added(places: list[int], count: int) -> list[int]:
    return [own for own, place in enumerate(places) if place >= count]


def _extended(value: Value, shape: Shape) -> Value:
    added = shape[len(value.shape) :]
    return value._replace(shape=value.shape + added, strides=value.strides + (0,) * len(added))


def _placed(value: Value, places: list[int], shape: Shape) -> Value:
    steps = dict(zip(places, value.steps, strict=True))
    return value._replace(shape=shape, strides=tuple([steps.get(axis, 0) for axis in range(len(shape))]))


def reordered(call: Call, order: Sequence[int], output: Value) -> Call:
    """Return the formula with its loops in this order, writing to `output`."""
    inputs = {name: value.permuted(order) for name, value in named_inputs(call).items()}
    axes = [f"a{axis}" for axis in order]
    return formula_call(
        call.settings["tree"], inputs, axes, output.permuted(order), call.origins, call.settings["working"]
    )


def plan_of(call: Call) -> Plan:
    layouts = tuple([(value.shape, value.strides, value.dtype) for value in call.inputs])
    [output], working = call.outputs, call.settings["working"]
    working = np.dtype(np.float32) if working is None else working
    return _plan(call.settings["tree"], layouts, output.shape, output.dtype, working)


@lru_cache(maxsize=1024)
def _plan(
    tree: Node,
    layouts: tuple[tuple[Shape, Shape, np.dtype[np.generic]], ...],
    kept: Shape,
    dtype: np.dtype[np.generic],
    working: np.dtype[np.generic],
) -> Plan:
    shape = layouts[0][0]
    formula = _formula(tree, tuple([size > 1 for size in kept]))
    operands = [
        (
            tuple([n for n, step in zip(shape, steps, strict=True) if step]),
            tuple(filter(None, steps)),
            own,
            True,
        )
        for _, steps, own in layouts
    ]
    extents: Extents = {axis: (size,) for axis, size in zip(axis_names(len(shape)), shape, strict=True)}
    return Plan(formula, extents, operands, dtype, working)


@lru_cache(maxsize=1024)
def _formula(tree: Node, kept: tuple[bool, ...]) -> Formula:
    axes = axis_names(len(kept))
    variables = variables_in([tree])
    names = [f"x{index}" for index in range(len(variables))]
    operands = {name: tuple([axis for axis in axes if axis in variables[name].axes]) for name in names}
    result = Result(tuple([axis for axis, is_kept in zip(axes, kept, strict=True) if is_kept]), tree)
    return Formula(operands, (), {"output": result})
