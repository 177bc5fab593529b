"""Finds the calls of operators in a spec's generated code."""

import ast
from collections.abc import Iterator

from specnn_generator.model import Spec

_SUFFIX = "_operators"


def forward_code(spec: Spec) -> Iterator[ast.AST]:
    """Every node of the module's `forward` and of the functional."""
    methods = [method for method in spec.module.methods if method.name == "forward"] if spec.module else []
    for function in (*methods, *filter(None, [spec.functional])):
        yield from ast.walk(ast.parse("\n".join(function.body)))


def dispatches(spec: Spec) -> Iterator[ast.Call]:
    for node in forward_code(spec):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "dispatch":
            yield node


def named_operator(call: ast.Call) -> tuple[str, str] | None:
    """The file and the name of a call's operator, unless it is a formula."""
    file, _, name = ast.unparse(call.args[0]).partition(".")
    return (file.removesuffix(_SUFFIX), name) if name and file.endswith(_SUFFIX) else None
