"""Arithmetic for the runtime's own arrays, threaded when they are large. Each fills `out`, if it is given."""

from collections.abc import Callable

from specnn_formula.tree import Node, variable
from specnn_runtime._native import Array
from specnn_runtime._operators.contract import parameters_of
from specnn_runtime._operators.formula.arrays import ArrayFormula


def on_arrays(formula: Callable[..., Node]) -> Callable[..., Array]:
    """Turn a function over trees into `function(*arrays, out=None)`."""
    names = parameters_of(formula)[0]
    return ArrayFormula(formula.__name__, names, lambda variant: formula(*map(variable, names))).run


@on_arrays
def add(input: Node, other: Node) -> Node:
    return input + other


@on_arrays
def subtract(input: Node, other: Node) -> Node:
    return input - other


@on_arrays
def multiply(input: Node, other: Node) -> Node:
    return input * other
