"""Turns an elementwise formula into functions over vectors, and the operator built from them."""

import ast
import math
from typing import Any

from specnn_generator.building.context import Context
from specnn_generator.language.expressions import Refused
from specnn_generator.language.scope import Scope
from specnn_generator.language.source import Code, checked_name, constant, literal
from specnn_generator.model import Argument, Formula, Function
from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Mapping

_UNARY_FUNCTIONS = "abs sign floor sqrt exp expm1 log log1p tanh sigmoid erf sin cos"
_ARITY = {**dict.fromkeys(_UNARY_FUNCTIONS.split(), 1), "minimum": 2, "maximum": 2, "where": 3, "clamp": 3}
_NUMBERS = {"pi": math.pi, "e": math.e, "inf": math.inf}
_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.BitAnd, ast.BitOr, ast.USub, ast.Invert)
_COMPARISONS = (ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE)
# A formula's numbers are passed by keyword, where these names have meanings of their own.
_OPERATOR_KEYWORDS = frozenset({"generator", "into", "needs", "out", "recording", "seed", "shapes"})


class _FormulaScope(Scope):
    """Accepts only what vectors can do."""

    def visit(self, node: ast.AST) -> Code:
        match node:
            case ast.Name() if node.id in self.names or node.id in self.constants:
                pass
            case ast.Name():
                if node.id not in _NUMBERS:
                    raise Refused(node, unknown("name", node.id, [*self.names, *self.constants, *_NUMBERS]))
                return constant(_NUMBERS[node.id])
            case ast.Constant(value=int() | float()) | ast.Call():
                pass
            case ast.BinOp() | ast.UnaryOp() if isinstance(node.op, _OPERATORS):
                pass
            case ast.Compare(ops=[comparison]) if isinstance(comparison, _COMPARISONS):
                pass
            case _:
                advice = "use arithmetic, one comparison at a time, & | ~ and where(condition, a, b)"
                raise Refused(node, f"{ast.unparse(node)!r} is not allowed in a formula; {advice}")
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> Code:
        name = ast.unparse(node.func)
        if name not in _ARITY:
            raise Refused(node, unknown("function", name, _ARITY))
        if len(node.args) != _ARITY[name] or node.keywords:
            raise Refused(node, f"{name} takes {_ARITY[name]} positional argument(s), got {len(node.args)}")
        arguments = [self.visit(argument) for argument in node.args]
        if arguments[0].known and hasattr(math, name):
            return self.fold(node, getattr(math, name), arguments[0].value)
        function = name if name == "abs" else f"vector.{name}"
        return Code(f"{function}({', '.join(argument.text for argument in arguments)})")


def formula_call(
    context: Context, node: Mapping, outer: Scope, owner: str, suffix: str, tensors: set[str]
) -> list[str]:
    """Add one of `owner`'s operators to the context, and return the arguments of its `dispatch`.

    `tensors` are the names in `outer` that are known to be tensors.
    """
    name, derivatives = owner + suffix, node["derivatives"]
    visible = [key for key in outer.names if key not in ("self", "output")]
    for key in derivatives:
        if key == "output":
            raise invalid(key.at, "in a formula, 'output' is the result; give this tensor another name")
        if key not in visible:
            raise invalid(key.at, unknown("input or parameter", key, tensors))
    helpers = [_helper(context, node, f"_{name}_value", node["value"], visible)]
    pairs = []
    for key, expression in derivatives.items():
        if expression is not None:
            with context.attempt():
                helpers.append(_helper(context, node, f"_{name}_by_{key}", expression, [*visible, "output"]))
                pairs.append(f'"{key}": {helpers[-1].name}')
    used = {argument.name for helper in helpers for argument in helper.arguments}
    for key in sorted((used & tensors) - derivatives.keys()):
        raise invalid(node.key("derivatives"), f"add the derivative in {key!r}, or null for no gradient")
    operands = [key for key in visible if key in derivatives]
    learned = [key for key in operands if key in context.state and context.state[key].kind == "parameter"]
    inputs = [key for key in operands if key not in learned]
    if not inputs:
        raise invalid(node.key("derivatives"), "a formula needs an input; add the derivative in one")
    settings = [key for key in visible if key in used and key not in derivatives]
    for key in sorted(_OPERATOR_KEYWORDS.intersection(settings)):
        raise invalid(node.at, f"a formula's number cannot be called {key!r}; rename it, such as to '{key}_'")
    groups = {"inputs": inputs, "channel_parameters": learned, "settings": settings}
    keywords = "".join(f", {key}={literal(tuple(names))}" for key, names in groups.items() if names)
    definition = f'_{name} = kit.elementwise("{owner}", _{name}_value, {{{", ".join(pairs)}}}{keywords})'
    context.formulas.append(Formula(f"_{name}", tuple(helpers), definition))
    positional = [outer.names[key] for key in inputs + learned]
    return [f"_{name}", *positional, *(f"{key}={outer.names[key]}" for key in settings)]


def _helper(context: Context, node: Mapping, name: str, expression: Any, visible: list[str]) -> Function:
    """A function that takes just the names it needs, because the engine saves exactly those."""
    scope = _FormulaScope(context.linker, context.constants, {key: key for key in visible})
    steps = []
    for key, value in node.get("let", {}).items():
        if key in scope.names or key == "output":
            raise invalid(key.at, f"{key!r} already has a meaning here; choose another name")
        scope.used = set()
        steps.append((checked_name(key), scope.expression(value).text, scope.used))
        scope.names[str(key)] = str(key)
    scope.used = needed = set()
    body = [f"return {scope.expression(expression).text}"]
    for key, text, used in reversed(steps):
        if key in needed:
            body.insert(0, f"{key} = {text}")
            needed |= used
    arguments = tuple(Argument(key, ("any",)) for key in visible if key in needed)
    return Function(name, arguments, "Any", tuple(body), decorator="kit.helper")
