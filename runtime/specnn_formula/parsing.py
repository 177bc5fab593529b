"""From the text of a formula, which is a Python expression, to its tree."""

import ast
import difflib
import math
from collections.abc import Callable, Collection, Iterable, Mapping

from specnn_formula.maths import ARITY
from specnn_formula.tree import REDUCTIONS, Node, as_node, call, reduce, size

_NUMBERS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_ARITHMETIC = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow"}
_LOGIC = {ast.BitAnd: "and", ast.BitOr: "or", ast.Invert: "not"}
_COMPARISONS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
# What people write out of habit, and what a formula calls it.
_INSTEAD = {
    "max": "maximum(a, b), or amax(value, AXIS) along an axis",
    "min": "minimum(a, b), or amin(value, AXIS) along an axis",
    "pow": "a ** b",
    "square": "a ** 2",
    "relu": "where(a <= 0, 0, a)",
}


class FormulaError(ValueError):
    """A mistake in a formula. `place` is the part of its text that is to blame."""

    def __init__(self, place: ast.AST, message: str) -> None:
        super().__init__(message)
        self.place = place


# From the syntax of a call to the `op` of its node, for a function that `maths` lacks. Else None.
Foreign = Callable[[ast.Call], str | None]


def parse(
    expression: str | ast.expr,
    names: Mapping[str, Node],
    axes: Collection[str] = (),
    foreign: Foreign = lambda syntax: None,
) -> Node:
    """Build the tree of an expression over `names`. `axes` are the axes and groups, without stars."""
    syntax = ast.parse(expression.strip(), mode="eval").body if isinstance(expression, str) else expression
    return _Parser(names, axes, foreign).value(syntax)


class _Parser:
    def __init__(self, names: Mapping[str, Node], axes: Collection[str], foreign: Foreign) -> None:
        self.names, self.axes, self.foreign = names, axes, foreign

    def value(self, syntax: ast.expr) -> Node:
        match syntax:
            case ast.Constant(value=int() | float() as number):
                return as_node(number)
            case ast.Name():
                return self.name(syntax)
            case ast.Call():
                return self.call(syntax)
            case ast.UnaryOp(op=ast.USub()):
                return -self.value(syntax.operand)
            case ast.UnaryOp(op=ast.Invert()):
                return ~self.condition(syntax.operand)
            case ast.BinOp() if type(syntax.op) in _ARITHMETIC:
                return call(_ARITHMETIC[type(syntax.op)], self.value(syntax.left), self.value(syntax.right))
            case ast.BinOp() if type(syntax.op) in _LOGIC:
                return call(
                    _LOGIC[type(syntax.op)], self.condition(syntax.left), self.condition(syntax.right)
                )
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return call(_COMPARISONS[type(op)], self.value(syntax.left), self.value(right))
            case ast.BinOp(op=ast.BitXor()):
                advice = "write a power as a ** b"
            case ast.BinOp(op=ast.MatMult()):
                advice = "write a product as sum(a * b, AXIS)"
            case _:
                advice = "use arithmetic, one comparison at a time, & | ~ and where(condition, a, b)"
        raise FormulaError(syntax, f"{ast.unparse(syntax)!r} is not allowed in a formula; {advice}")

    def name(self, syntax: ast.Name) -> Node:
        if syntax.id in self.names:
            return self.names[syntax.id]
        if syntax.id in self.axes:
            return size(syntax.id)
        if syntax.id in _NUMBERS:
            return as_node(_NUMBERS[syntax.id])
        raise _unknown(syntax, "name", [*self.names, *self.axes, *_NUMBERS])

    def condition(self, syntax: ast.expr) -> Node:
        """A variable may hold booleans. Anything else here is a slip, such as `a > 0 & b`."""
        node = self.value(syntax)
        if not node.is_mask and node.op != "variable":
            raise FormulaError(
                syntax,
                f"& | ~ join comparisons, each in parentheses, but {ast.unparse(syntax)!r} is a number",
            )
        return node

    def call(self, syntax: ast.Call) -> Node:
        name = ast.unparse(syntax.func)
        if name in REDUCTIONS:
            return self.reduction(name, syntax)
        if name not in ARITY and (op := self.foreign(syntax)):
            return call(op, *map(self.value, syntax.args))
        if name in _INSTEAD:
            raise FormulaError(syntax, f"unknown function {name!r}; write {_INSTEAD[name]}")
        if name not in ARITY:
            raise _unknown(syntax.func, "function", [*ARITY, *REDUCTIONS])
        if len(syntax.args) != ARITY[name] or syntax.keywords:
            raise FormulaError(
                syntax, f"{name} takes {ARITY[name]} positional argument(s), got {len(syntax.args)}"
            )
        return call(name, *map(self.value, syntax.args))

    def reduction(self, name: str, syntax: ast.Call) -> Node:
        if len(syntax.args) < 2 or syntax.keywords:
            example = f"{name}(value, {next(reversed([*self.axes]), 'AXIS')})"
            raise FormulaError(syntax, f"{name} takes a value and then the axes to remove, as in {example}")
        value = self.value(syntax.args[0])
        removed: list[str] = []
        for argument in syntax.args[1:]:
            argument = argument.value if isinstance(argument, ast.Starred) else argument
            axis = ast.unparse(argument)
            if axis not in self.axes:
                raise _unknown(argument, "axis", self.axes)
            if axis in removed:
                raise FormulaError(argument, f"{name} names the axis {axis} twice")
            if axis not in value.axes:
                has = ", ".join(known for known in self.axes if known in value.axes) or "none"
                raise FormulaError(
                    argument, f"{ast.unparse(syntax.args[0])!r} has no axis {axis} to remove; it has {has}"
                )
            removed.append(axis)
        return reduce(name, value, removed)


def _unknown(syntax: ast.expr, kind: str, known: Iterable[str]) -> FormulaError:
    word, known = ast.unparse(syntax), sorted(known)
    if close := difflib.get_close_matches(word, known, 1):
        advice = f"did you mean {close[0]!r}?"
    else:
        advice = f"expected one of {', '.join(known)}" if known else "none has a name here"
    return FormulaError(syntax, f"unknown {kind} {word!r}; {advice}")
