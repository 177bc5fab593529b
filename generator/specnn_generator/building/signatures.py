"""Reads the signatures that a spec writes out."""

import ast
from typing import NamedTuple

from specnn_generator.building.context import Context
from specnn_generator.language.expressions import Refused
from specnn_generator.language.scope import parse
from specnn_generator.language.source import Code, annotation, checked_name, constant, parse_types
from specnn_generator.model import Argument
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Text, located

_TYPE_OF_DEFAULT = {bool: "bool", int: "int", float: "float", str: "str", tuple: "ints"}


class Signature(NamedTuple):
    arguments: tuple[Argument, ...]
    returns: str | None


def signature_name(text: Text) -> Text:
    """The part of `name(arguments)` before the parenthesis."""
    return located(Text, text.partition("(")[0].strip(), text.at)


def parse_signature(context: Context, text: Text) -> Signature:
    """Read `(arguments) -> type`, with or without a name in front."""
    if "(" not in text:
        raise invalid(text.at, "expected arguments in parentheses, such as (input, dim=1)")
    statements = parse(located(Text, text[text.index("(") :], text.at), "exec", "def f{}: pass").body
    declared, scope = statements[0].args, context.scope()
    with scope.reading(text):
        if len(statements) > 1 or declared.posonlyargs or declared.vararg or declared.kwarg:
            raise Refused(statements[0], "name every argument, without '/', '*args' or '**kwargs'")
        nodes = [*declared.args, *declared.kwonlyargs]
        if len({node.arg for node in nodes}) < len(nodes):
            raise Refused(statements[0], "an argument is named twice; remove one")
        missing = [None] * (len(declared.args) - len(declared.defaults))
        defaults = [
            node and scope.visit(node) for node in (*missing, *declared.defaults, *declared.kw_defaults)
        ]
    arguments = tuple(
        _argument(context, node, default, node in declared.kwonlyargs, text)
        for node, default in zip(nodes, defaults, strict=True)
    )
    returns = statements[0].returns
    return Signature(arguments, returns and annotation(_types(returns, text)))


def namesake(context: Context, name: str) -> Argument | None:
    """The input, tensor or option called `name`, as an argument."""
    state = context.state.get(name)
    if state and state.kind in ("parameter", "buffer"):
        doc = state.doc or (context.options[name].doc if state.init == name in context.options else "")
        types = ("tensor", "None") if state.optional else ("tensor",)
        return Argument(name, types, "None" if state.optional else None, doc=doc)
    if state:
        return Argument(name, ("any",))
    if name == "training":
        return Argument(name, ("bool",), "True", doc="Whether to behave as in training mode.")
    found = context.inputs.get(name) or context.options.get(name)
    return found and Argument(name, found.types, found.default, found.keyword_only, found.doc)


def _argument(
    context: Context, node: ast.arg, default: Code | None, keyword_only: bool, text: Text
) -> Argument:
    name = checked_name(located(Text, node.arg, text.at))
    if default and isinstance(default.value, list):
        default = constant(tuple(default.value))
    same = namesake(context, name)
    if node.annotation:
        types = _types(node.annotation, text)
    elif same:
        types = same.types
    else:
        types = (_TYPE_OF_DEFAULT.get(type(default.value), "tensor") if default else "tensor",)
    if default and default.value is None and "None" not in types:
        types += ("None",)
    return Argument(name, types, default and default.text, keyword_only, same.doc if same else "")


def _types(node: ast.expr, text: Text) -> tuple[str, ...]:
    return parse_types(located(Text, ast.unparse(node), text.at))
