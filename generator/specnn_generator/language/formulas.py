"""Reads the text of a formula into trees, and writes trees as the body of a Python function."""

import ast
import math
from collections.abc import Collection, Mapping
from typing import Any

from specnn_formula.parsing import FormulaError, parse
from specnn_formula.printing import shared_names, text
from specnn_formula.tree import Node, as_node, variables_in, walk
from specnn_generator.language.expressions import Refused
from specnn_generator.language.scope import Scope, parse_expression
from specnn_generator.language.source import checked_name
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Text


class FormulaReader:
    """Holds what each name stands for: the variables, the constants, and the `let` values so far."""

    def __init__(self, scope: Scope, variables: Mapping[str, Node], axes: Collection[str]) -> None:
        self.scope = scope
        self.axes = axes
        numbers = {name: _number(v) for name, v in scope.constants.items() if isinstance(v, int | float)}
        self.names = {name: node for name, node in (numbers | dict(variables)).items() if name not in axes}
        self.taken = {"output", *variables, *axes}
        self.lets: dict[Node, str] = {}

    def let(self, key: Text, expression: Any) -> None:
        if key in self.taken:
            raise invalid(key.at, f"{key!r} already has a meaning here; choose another name")
        name = checked_name(key)
        self.names[name] = self.tree(expression)
        self.lets.setdefault(self.names[name], name)

    def tree(self, expression: Any, **more: Node) -> Node:
        if not isinstance(expression, Text):
            return as_node(expression)
        syntax = parse_expression(expression)
        with self.scope.reading(expression):
            try:
                tree = parse(syntax, self.names | more, self.axes)
            except FormulaError as error:
                raise Refused(error.place, str(error)) from None
            _require_computable(tree, syntax)
        return tree

    def body(self, root: Node) -> tuple[str, ...]:
        """One statement for each `let` value that `root` needs, and then its own."""
        lets = {node: name for node, name in shared_names([root], self.lets).items() if node in self.lets}
        lines = [
            f"{name} = {text(node, lets, python=True)}" for node, name in lets.items() if node is not root
        ]
        lines.append(f"return {text(root, lets, python=True)}")
        hidden = "maths" in self.names  # By a name of the spec's own.
        return tuple(line.replace("maths.", "kit.maths.") if hidden else line for line in lines)


def _number(value: float) -> Node:
    return as_node(int(value)) != 0 if isinstance(value, bool) else as_node(value)


def _require_computable(tree: Node, syntax: ast.AST) -> None:
    """Arithmetic on plain numbers has been done by now, unless it has no answer."""
    for node in walk([tree]):
        on_numbers = node.args and all(arg.op == "constant" for arg in node.args)
        if on_numbers and (node.op == "div" or hasattr(math, node.op)):
            raise Refused(syntax, f"{text(node)!r} cannot be computed; write inf if that is meant")
        if node.op == "not" and not variables_in([node]) and "size" not in {n.op for n in walk([node])}:
            raise Refused(syntax, "'~' needs a tensor or an option; to choose by a constant, use 'when'")
