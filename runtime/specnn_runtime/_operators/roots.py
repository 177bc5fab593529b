"""The last step of power-average pooling: `(scale * input) ** exponent`, whose gradient at 0 is 0."""

from specnn_formula import maths
from specnn_formula.tree import Node
from specnn_runtime._operators.formula.defining import formula


@formula("root")
def root(input: Node, *, scale: Node, exponent: Node) -> Node:
    return (scale * input) ** exponent


@root.derivative_in("input")
def _slope(input: Node, output: Node, exponent: Node) -> Node:
    return maths.where(input != 0, exponent * output / input, 0)
