"""A formula's meaning in plain NumPy, storing every value. It is the kernels' oracle."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from specnn_formula.formula import Formula, names_of
from specnn_formula.shapes import Extents, bind, shape_of
from specnn_formula.tree import LOGIC, REDUCTIONS, Node, walk


def _mean(value: Any, axis: tuple[int, ...], keepdims: bool) -> Any:
    # NumPy's own warns when there are no elements.
    return np.sum(value, axis, keepdims=keepdims) / math.prod(value.shape[n] for n in axis)


# The functions that NumPy lacks, or knows by another name.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "sub": np.subtract,
    "mul": np.multiply,
    "neg": np.negative,
    "div": np.true_divide,
    "pow": np.power,
    "and": np.logical_and,
    "or": np.logical_or,
    "not": np.logical_not,
    "sign": lambda x: np.where(x != x, 0, np.sign(x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "erf": lambda x: np.vectorize(math.erf, [np.result_type(x, 1.0)])(x),
    "erfc": lambda x: np.vectorize(math.erfc, [np.result_type(x, 1.0)])(x),
    "detach": lambda x: x,
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "mean": _mean,
    "amax": functools.partial(np.amax, initial=-np.inf),
    "amin": functools.partial(np.amin, initial=np.inf),
}


def function_of(node: Node) -> Callable[..., Any]:
    """What computes a node from arrays."""
    return (
        node.payload.on_arrays() if node.op == "foreign" else _FUNCTIONS.get(node.op) or getattr(np, node.op)
    )


def evaluate(formula: Formula, values: Mapping[str, Any], extents: Extents | None = None) -> list[Any]:
    """Compute the results from an array for each operand and a number for each setting.

    `extents` is needed only if the results have axes that no operand has.
    """
    if extents is None:
        extents = bind(formula.operands, {name: np.shape(values[name]) for name in formula.operands})
    sizes = {axis: math.prod(extent) for axis, extent in extents.items()}
    dtype = np.result_type(1.0, *(values[name] for name in formula.operands))
    leaves = {name: values[name] for name in formula.settings}
    for name, axes in formula.operands.items():
        own = names_of(axes)
        padded = np.reshape(values[name], [sizes[axis] for axis in own] + [1] * (len(sizes) - len(own)))
        leaves[name] = np.moveaxis(padded, range(len(own)), [[*sizes].index(axis) for axis in own])
    results = []
    for result, value in zip(
        formula.results.values(), run(formula.values, leaves, dtype, sizes), strict=True
    ):
        own = names_of(result.axes)
        whole = np.broadcast_to(value, [size if axis in own else 1 for axis, size in sizes.items()])
        ordered = np.moveaxis(whole, [[*sizes].index(axis) for axis in own], range(len(own)))
        results.append(np.array(ordered, dtype, order="C").reshape(shape_of(result.axes, extents)))
    return results


def run(
    roots: Iterable[Node], leaves: Mapping[str, Any], dtype: Any, sizes: Mapping[str, int] | None = None
) -> list[Any]:
    """Compute trees from arrays that broadcast together, whose axes are those of `sizes`, in that order."""
    roots, sizes = [*roots], sizes or {}
    done: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in walk(roots):
            if node.op == "constant":
                done[node] = node.payload
            elif node.op == "variable":
                done[node] = leaves[node.payload]
            elif node.op == "size":
                done[node] = sizes[node.payload]
            else:
                done[node] = _apply(node, [done[arg] for arg in node.args], dtype, [*sizes])
    return [done[root] for root in roots]


def _apply(node: Node, args: list[Any], dtype: Any, order: list[str]) -> Any:
    if node.op not in LOGIC and not (node.is_mask and node.op == "where"):
        conditions = int(node.op == "where")
        args[conditions:] = [np.asarray(arg, dtype) for arg in args[conditions:]]
    function = function_of(node)
    if node.op in REDUCTIONS:
        return function(args[0], axis=tuple(map(order.index, node.payload)), keepdims=True)
    return function(*args)
