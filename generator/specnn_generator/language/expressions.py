"""Translates an expression's syntax tree into source, checking names and folding constants."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from specnn_generator.language import source
from specnn_generator.language.linker import ROOTS, Linker, Unresolved
from specnn_generator.language.operations import BINARY, COMPARISONS, OPPOSITES, UNARY, is_condition, is_small
from specnn_generator.language.source import Code, constant, tuple_of
from specnn_generator.problems import unknown

_BUILT_INS = (
    "abs all any bool enumerate float int isinstance len list max min range reversed round sorted str sum "
    "tuple zip Tensor"
)
GLOBALS = {
    **{name: name for name in _BUILT_INS.split()},
    **{name: f"math.{name}" for name in ("ceil", "floor", "log", "prod", "sqrt", "e", "inf", "pi")},
    **{name: f"kit.{name}" for name in ("deepcopy", "expand")},
}


class Refused(Exception):
    def __init__(self, node: ast.AST, message: str) -> None:
        self.node = node
        self.message = message


class Translator:
    """Knows what each name stands for, and notes which were used."""

    def __init__(self, linker: Linker, constants: dict[str, Any], names: dict[str, str]) -> None:
        self.linker = linker
        self.constants = constants
        self.names = names
        self.options: dict[str, str] = {}
        self.used: set[str] = set()
        # Names that must be Tensors, because they are not just handed on to something that takes ndarrays.
        self.inspected: set[str] = set()

    def visit(self, node: ast.AST) -> Code:
        method = getattr(self, f"visit_{type(node).__name__}", None)
        if method is None:
            raise Refused(node, f"{ast.unparse(node)!r} is not allowed in a spec; move it to a function")
        return method(node)

    def handed_on(self, node: ast.expr) -> Code:
        if isinstance(node, ast.Name) and node.id in self.names:
            self.used.add(node.id)
            return Code(self.names[node.id])
        return self.visit(node)

    def fold(self, node: ast.AST, function: Callable[..., Any], *values: Any) -> Code:
        try:
            value = function(*values)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise Refused(node, f"{ast.unparse(node)!r} cannot be computed: {error}") from None
        if isinstance(value, complex) or (isinstance(value, int) and abs(value) >= 1 << 128):
            raise Refused(node, f"{ast.unparse(node)!r} is not a real number of ordinary size")
        return constant(value)

    def visit_Constant(self, node: ast.Constant) -> Code:
        if isinstance(node.value, bytes):
            raise Refused(node, "bytes are not allowed in a spec; use text")
        return self.fold(node, lambda: node.value)

    def visit_Name(self, node: ast.Name) -> Code:
        name = node.id
        if name in self.names:
            self.inspected.add(name)
            return self.handed_on(node)
        if name in self.constants:
            return constant(self.constants[name])
        if name in ROOTS:
            return self.linked(node, [name])
        if name not in GLOBALS:
            raise Refused(node, unknown("name", name, [*self.names, *self.constants, *GLOBALS, *ROOTS]))
        return Code(GLOBALS[name])

    def linked(self, node: ast.AST, path: list[str]) -> Code:
        try:
            text = self.linker.resolve(path)
        except Unresolved as error:
            raise Refused(node, str(error)) from None
        package = text.partition(".")[0]
        if self.names.get(package) == package:
            raise Refused(node, f"the argument or variable {package!r} hides the package; rename it")
        return Code(text)

    def visit_Attribute(self, node: ast.Attribute) -> Code:
        path = dotted(node)
        if any(name.startswith("__") for name in [node.attr, *path]):
            raise Refused(node, "attributes that start with '__' are not allowed in a spec")
        if path and path[0] in ROOTS and path[0] not in self.names:
            return self.linked(node, path)
        if path[:-1] == ["options"] and (node.attr in self.options or "options" not in self.names):
            if node.attr not in self.options:
                raise Refused(node, unknown("option", node.attr, self.options))
            self.used.add(node.attr)
            return Code(self.options[node.attr])
        value = self.handed_on(node.value) if node.attr in ("shape", "ndim") else self.visit(node.value)
        text = f"({value.text})" if value.text.isdigit() else value.within(source.ATOM)
        return Code(f"{text}.{node.attr}")

    def visit_Call(self, node: ast.Call) -> Code:
        function = self.visit(node.func).within(source.ATOM)
        root = dotted(node.func)[:1]
        if root == ["operators"]:
            return Code(f"dispatch({', '.join([function, *self.arguments(node, self.handed_on)])})")
        arguments = self.arguments(node, self.handed_on if root == ["F"] else self.visit)
        if function == "zip" and not node.keywords:  # Linters ask for the default to be spelt out.
            arguments.append("strict=False")
        if len(arguments) == 1 and node.args and isinstance(node.args[0], ast.GeneratorExp):
            return Code(function + arguments[0])
        return Code(f"{function}({', '.join(arguments)})")

    def arguments(self, node: ast.Call, translate: Callable[[ast.expr], Code]) -> list[str]:
        names = [keyword.arg for keyword in node.keywords]
        if None in names or len(set(names)) < len(names):
            raise Refused(node, "name each keyword argument once, without '**'")
        keywords = [f"{keyword.arg}={translate(keyword.value).text}" for keyword in node.keywords]
        return [translate(argument).text for argument in node.args] + keywords

    def visit_Starred(self, node: ast.Starred) -> Code:
        return Code("*" + self.visit(node.value).within(source.BIT_OR))

    def items(self, nodes: list[ast.expr]) -> list[Code]:
        """Translate the items of a tuple or a list, unpacking those that are known."""
        items = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(self.visit(node))
            elif isinstance((inner := self.visit(node.value)).value, list | tuple):
                items += map(constant, inner.value)
            else:
                items.append(Code("*" + inner.within(source.BIT_OR)))
        return items

    def visit_Tuple(self, node: ast.Tuple) -> Code:
        items = self.items(node.elts)
        if all(item.known for item in items):
            return constant(tuple(item.value for item in items))
        return Code(tuple_of(item.text for item in items))

    def visit_List(self, node: ast.List) -> Code:
        items = self.items(node.elts)
        if all(item.known for item in items):
            return constant([item.value for item in items])
        return Code(f"[{', '.join(item.text for item in items)}]")

    def visit_Subscript(self, node: ast.Subscript) -> Code:
        value = self.visit(node.value)
        if isinstance(node.slice, ast.Tuple) and len(node.slice.elts) > 1:
            index = Code(", ".join(item.text for item in self.items(node.slice.elts)))
        else:
            index = self.visit(node.slice)
        if value.known and index.known:
            return self.fold(node, operator.getitem, value.value, index.value)
        return Code(f"{value.within(source.ATOM)}[{index.text}]")

    def visit_Slice(self, node: ast.Slice) -> Code:
        parts = [node.lower, node.upper] + ([node.step] if node.step else [])
        return Code(":".join(self.visit(part).text if part else "" for part in parts))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Code:
        if isinstance(node.op, ast.Not):
            return self.negated(node.operand)
        symbol, function = UNARY[type(node.op)]
        operand = self.visit(node.operand)
        if operand.known:
            return self.fold(node, function, operand.value)
        return Code(symbol + operand.within(source.POWER), source.UNARY)

    def negated(self, node: ast.expr) -> Code:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return self.visit(node.operand)
        if isinstance(node, ast.IfExp) and (test := self.visit(node.test)).known:
            return self.negated(node.body if test.value else node.orelse)
        if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in OPPOSITES:
            opposite = ast.Compare(node.left, [OPPOSITES[type(node.ops[0])]()], node.comparators)
            return self.visit(ast.copy_location(opposite, node))
        operand = self.visit(node)
        if operand.known:
            return constant(not operand.value)
        return Code(f"not {operand.within(source.NOT)}", source.NOT)

    def visit_BinOp(self, node: ast.BinOp) -> Code:
        if type(node.op) not in BINARY:
            raise Refused(node, "shifts are not allowed in a spec; multiply or divide instead")
        symbol, precedence, function = BINARY[type(node.op)]
        left, right = self.visit(node.left), self.visit(node.right)
        if left.known and right.known and is_small(symbol, left, right):
            return self.fold(node, function, left.value, right.value)
        sides = (precedence + 1, source.UNARY) if symbol == "**" else (precedence, precedence + 1)
        return Code(f"{left.within(sides[0])} {symbol} {right.within(sides[1])}", precedence)

    def visit_Compare(self, node: ast.Compare) -> Code:
        translate = self.handed_on if isinstance(node.ops[0], ast.Is | ast.IsNot) else self.visit
        operands = [translate(operand) for operand in (node.left, *node.comparators)]
        steps = list(zip((COMPARISONS[type(op)] for op in node.ops), operands, operands[1:], strict=False))
        if all(operand.known for operand in operands):
            return self.fold(node, lambda: all(test(a.value, b.value) for (_, test), a, b in steps))
        rest = "".join(f" {symbol} {right.within(source.BIT_OR)}" for (symbol, _), _, right in steps)
        return Code(operands[0].within(source.BIT_OR) + rest, source.COMPARE)

    def visit_BoolOp(self, node: ast.BoolOp) -> Code:
        deciding = isinstance(node.op, ast.Or)
        kept: list[Code] = []
        for value in node.values:
            operand = self.visit(value)
            decides = operand.known and bool(operand.value) is deciding
            if operand.known and not decides and value is not node.values[-1]:
                continue
            # Among conditions, a final True or False either decides alone or adds nothing.
            if kept and type(operand.value) is bool and all(map(is_condition, kept)):
                kept = [operand] if decides else kept
            else:
                kept.append(operand)
            if decides:
                break
        if len(kept) == 1:
            return kept[0]
        word, precedence = (" or ", source.OR) if deciding else (" and ", source.AND)
        return Code(word.join(operand.within(source.NOT) for operand in kept), precedence)

    def visit_IfExp(self, node: ast.IfExp) -> Code:
        test = self.visit(node.test)
        if test.known:
            return self.visit(node.body if test.value else node.orelse)
        body, otherwise = self.visit(node.body).within(source.OR), self.visit(node.orelse).text
        return Code(f"{body} if {test.within(source.OR)} else {otherwise}", source.CONDITIONAL)

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> Code:
        outer, self.names = self.names, dict(self.names)
        try:
            clauses = " ".join(self.clause(generator) for generator in node.generators)
            text = f"{self.visit(node.elt).text} {clauses}"
        finally:
            self.names = outer
        return Code(f"[{text}]" if isinstance(node, ast.ListComp) else f"({text})")

    visit_GeneratorExp = visit_ListComp

    def clause(self, node: ast.comprehension) -> str:
        values = self.visit(node.iter).within(source.OR)
        target = self.target(node.target)
        filters = "".join(f" if {self.visit(test).within(source.OR)}" for test in node.ifs)
        return f"for {target} in {values}{filters}"

    def target(self, node: ast.expr) -> str:
        """Translate what is assigned to. A plain name becomes a local from here on."""
        if isinstance(node, ast.Name):
            if node.id in source.RESERVED or not node.id.isascii() or node.id.startswith("__"):
                raise Refused(node, f"the name {node.id!r} is reserved; choose another")
            self.names[node.id] = node.id
            return node.id
        if isinstance(node, ast.Starred):
            return "*" + self.target(node.value)
        if isinstance(node, ast.Tuple | ast.List):
            parts = [self.target(item) for item in node.elts]
            nested = any(isinstance(item, ast.Tuple | ast.List) for item in node.elts)
            if nested or len(parts) < 2:
                raise Refused(node, "unpack into two or more plain names")
            return ", ".join(parts)
        return self.visit(node).text


def dotted(node: ast.expr) -> list[str]:
    """The parts of `a.b.c`; none for any other expression."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return [*base, node.attr] if base else []
    return [node.id] if isinstance(node, ast.Name) else []
