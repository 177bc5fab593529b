"""Python's operators: how each is spelt, how tightly it binds, and how it folds."""

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from specnn_generator.language import source
from specnn_generator.language.source import Code

BINARY: dict[type, tuple[str, int, Callable[[Any, Any], Any]]] = {
    ast.Add: ("+", source.SUM, operator.add),
    ast.Sub: ("-", source.SUM, operator.sub),
    ast.Mult: ("*", source.PRODUCT, operator.mul),
    ast.MatMult: ("@", source.PRODUCT, operator.matmul),
    ast.Div: ("/", source.PRODUCT, operator.truediv),
    ast.FloorDiv: ("//", source.PRODUCT, operator.floordiv),
    ast.Mod: ("%", source.PRODUCT, operator.mod),
    ast.Pow: ("**", source.POWER, operator.pow),
    ast.BitAnd: ("&", source.BIT_AND, operator.and_),
    ast.BitOr: ("|", source.BIT_OR, operator.or_),
    ast.BitXor: ("^", source.BIT_XOR, operator.xor),
}
UNARY: dict[type, tuple[str, Callable[[Any], Any]]] = {
    ast.USub: ("-", operator.neg),
    ast.UAdd: ("+", operator.pos),
    ast.Invert: ("~", operator.invert),
}
COMPARISONS: dict[type, tuple[str, Callable[[Any, Any], Any]]] = {
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda item, items: item in items),
    ast.NotIn: ("not in", lambda item, items: item not in items),
}
# Ordering comparisons are left out: with NaN, `not a < b` is not `a >= b`.
OPPOSITES = {ast.Eq: ast.NotEq, ast.Is: ast.IsNot, ast.In: ast.NotIn}
OPPOSITES |= {second: first for first, second in OPPOSITES.items()}
_LARGEST_FOLDED = 256


def is_condition(code: Code) -> bool:
    return code.precedence in (source.NOT, source.COMPARE)


def is_small(symbol: str, left: Code, right: Code) -> bool:
    """Whether folding is sure to be quick. Anything else is left for run time."""
    if all(isinstance(side.value, int | float) for side in (left, right)):
        return symbol != "**" or abs(right.value) <= _LARGEST_FOLDED
    sizes = [abs(side.value) if isinstance(side.value, int) else len(side.text) for side in (left, right)]
    return symbol != "%" and (math.prod(sizes) if symbol == "*" else sum(sizes)) <= _LARGEST_FOLDED
