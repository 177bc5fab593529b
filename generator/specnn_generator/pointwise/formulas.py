"""An entry's formulas: their trees, and the code that defines its operator."""

import ast
import math
import re
from collections.abc import Mapping
from typing import Any

from specnn_formula.parsing import FormulaError, parse
from specnn_formula.printing import shared_names, text
from specnn_formula.tree import Node, as_node, variable, variables_in, walk
from specnn_generator.language.scope import parse_expression
from specnn_generator.language.source import literal
from specnn_generator.pointwise.entries import Entry
from specnn_generator.pointwise_model import Definition
from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Text

_LIBRARY_FUNCTION = re.compile(r"(numpy|scipy)\.\w+(\[\d\])?")


class Formulas:
    """`entries` are all that a formula may call, by name. A call passes the `inputs` of their operators."""

    def __init__(self, entry: Entry, entries: Mapping[str, Entry]) -> None:
        self.entry, self.entries = entry, entries
        self.inputs = inputs_of(entry)
        self.names = {"nan": as_node(math.nan)} | {name: variable(name) for name in self.inputs}
        self.lets: dict[Node, str] = {}
        for name, expression in entry.spec.get("let", {}).items():
            self.names[name] = self._tree(expression)
            self.lets[self.names[name]] = str(name)
        self.value = self._whole(entry.spec["formula"])
        self.variants = {name: self._whole(value) for name, value in entry.spec.get("variants", {}).items()}
        self.derivatives = {}
        for name, expression in entry.spec.get("derivatives", {}).items():
            if name not in self.inputs:
                raise invalid(name.at, unknown("input", name, self.inputs))
            self.derivatives[name] = self._tree(expression, output=variable("output"))

    def library(self) -> str | None:
        """The library that computes the value, directly or through another entry."""
        found = set()
        for node in walk([self.value]):
            source = node.op.partition(".")[0]
            if node.op.endswith(".of"):
                found.add(Formulas(self.entries[source.removesuffix("_op")], self.entries).library())
            found.add({"scipy": "SciPy", "numpy": "NumPy"}.get(source))
        return next((name for name in ("SciPy", "NumPy") if name in found), None)

    def definitions(self) -> list[Definition]:
        entry, spec = self.entry, self.entry.spec
        options: dict[str, Any] = {key: spec[key] for key in ("takes", "takes_half") if key in spec}
        if self.value.is_mask or not spec.get("differentiable", True):
            options["differentiable"] = False
        keywords = "".join(f", {key}={literal(value)}" for key, value in options.items())
        own = f"_{entry.name.lstrip('_')}"
        return [
            self._defined(f'pointwise("{entry.name.lstrip("_")}"{keywords})', entry.op, self.value),
            *(
                self._defined(f'{entry.op}.variant("{name}")', f"{own}_for_{name}", tree)
                for name, tree in self.variants.items()
            ),
            *(
                self._defined(f'{entry.op}.derivative_in("{name}")', f"{own}_by_{name}", tree)
                for name, tree in self.derivatives.items()
            ),
        ]

    def _defined(self, decorator: str, name: str, root: Node) -> Definition:
        read = variables_in([root])
        parameters = ", ".join(f"{known}: Node" for known in (*self.inputs, "output") if known in read)
        lets = {node: let for node, let in shared_names([root], self.lets).items() if node in self.lets}
        lines = [f"{let} = {text(node, lets, python=True)}" for node, let in lets.items() if node is not root]
        body = (*lines, f"return {text(root, lets, python=True)}")
        return Definition(f"def {name}({parameters}) -> Value:", body, decorator)

    def _whole(self, expression: Text) -> Node:
        """A value has the shape of all inputs together, so it must read each."""
        tree = self._tree(expression)
        if not tree.args or variables_in([tree]).keys() != {*self.inputs}:
            raise invalid(expression.at, f"the formula must compute with each of {', '.join(self.inputs)}")
        return tree

    def _tree(self, expression: Any, **more: Node) -> Node:
        if not isinstance(expression, Text):
            return as_node(expression)
        try:
            return parse(parse_expression(expression), self.names | more, foreign=self._foreign)
        except FormulaError as error:
            raise invalid(expression.at, str(error)) from None

    def _foreign(self, syntax: ast.Call) -> str | None:
        name = ast.unparse(syntax.func)
        if _LIBRARY_FUNCTION.fullmatch(name) and not syntax.keywords:
            return name
        if name not in self.entries or "formula" not in self.entries[name].spec:
            return None
        inputs = inputs_of(self.entries[name])
        if len(syntax.args) != len(inputs) or syntax.keywords:
            raise FormulaError(syntax, f"in a formula, {name} takes {', '.join(inputs)}, by position")
        return f"{self.entries[name].op}.of"


def inputs_of(entry: Entry) -> list[str]:
    """The inputs of an entry's operator: its operands, then the numbers that its formula reads."""
    words = re.findall(
        r"\w+", " ".join(map(str, [entry.spec["formula"], *entry.spec.get("let", {}).values()]))
    )
    return entry.operands + [
        name for name in entry.parameters if name in words and name not in entry.operands
    ]
