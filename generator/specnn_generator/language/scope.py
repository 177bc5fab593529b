"""Translates a spec's expressions, shapes, templates and blocks, and reports what is wrong with them."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from specnn_generator.language.expressions import Refused, Translator
from specnn_generator.language.operations import BINARY
from specnn_generator.language.source import Code, braced, constant, formatted, indented, literal, tuple_of
from specnn_generator.problems import Position, invalid
from specnn_generator.reading.document import Text, located

MAX_CHARACTERS = 4000
MAX_NESTING = 40
_FIELD = re.compile(r"\{\{|\}\}|\{([^{}]+?)(![rs])?(:[\w.,<>^+%-]*)?\}|[{}]")


class Scope(Translator):
    """Its methods raise `InvalidInput` at the position of the text that they are given."""

    @contextmanager
    def reading(self, text: Text) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            line = text.at.line + getattr(refusal.node, "lineno", 1) - 1
            column = text.at.column + (getattr(refusal.node, "col_offset", 0) if "\n" in text else 0)
            raise invalid(Position(text.at.path, line, column), refusal.message) from None

    def expression(self, value: Any) -> Code:
        if not isinstance(value, Text):
            return constant(value)
        with self.reading(value):
            return self.visit(parse_expression(value))

    def negation(self, value: Any) -> Code:
        if not isinstance(value, Text):
            return constant(not value)
        with self.reading(value):
            return self.negated(parse_expression(value))

    def known(self, value: Any) -> Any:
        """The value of an expression over constants."""
        code = self.expression(value)
        if not code.known:
            raise invalid(value.at, f"{value!r} must be known when generating; use only dims and constants")
        return code.value

    def shape(self, value: Any) -> Code:
        """A list of expressions, some of them starred, or one expression."""
        if not isinstance(value, list):
            return self.expression(value)
        items = []
        for item in value:
            if isinstance(item, Text) and item.startswith("*"):
                with self.reading(item):
                    inner = parse_expression(located(Text, item[1:], item.at))
                    items += self.items([ast.Starred(inner)])
            else:
                items.append(self.expression(item))
        if all(item.known for item in items):
            return constant(tuple(item.value for item in items))
        if len(items) == 1 and items[0].text.startswith("*"):
            return Code(f"tuple({items[0].text[1:]})")
        return Code(tuple_of(item.text for item in items))

    def template(self, text: Text, prefix: str = "", show: Callable[[Text], Code] | None = None) -> str:
        """Translate text with `{expression}` fields into a string literal. `show` translates plain fields."""
        pieces, end, has_fields = [prefix], 0, "{" in prefix
        for match in _FIELD.finditer(text):
            pieces.append(text[end : match.start()])
            end = match.end()
            if match[0] in ("{", "}"):
                raise invalid(text.at, f"a lone {match[0]!r} in a template; close it, or double it for text")
            if match[1] is None:
                pieces.append(match[0])
                continue
            field, suffix = located(Text, match[1], text.at), (match[2] or "") + (match[3] or "")
            code = show(field) if show and not suffix else self.expression(field)
            if code.known and not suffix:
                pieces.append(braced(str(code.value)))
            elif re.search(r"[\\'#{}]", code.text):
                raise invalid(text.at, "a template's field cannot hold a quote, a brace, '#' or a backslash")
            else:
                pieces.append("{" + code.text.replace('"', "'") + suffix + "}")
                has_fields = True
        joined = "".join([*pieces, text[end:]])
        if not has_fields:
            return literal(joined.replace("{{", "{").replace("}}", "}"))
        return formatted(joined)

    def block(self, text: Text, result: Callable[[Code], list[str]] | None = None) -> list[str]:
        """Translate statements. With `result`, the last one is an expression, which `result` deals with."""
        statements = list(parse(text, "exec").body)
        with self.reading(text):
            if result is None:
                return self.statements(statements, top=True)
            last = statements.pop() if statements else ast.Pass()
            if not isinstance(last, ast.Expr | ast.Return) or last.value is None:
                raise Refused(last, "the last line must be the result; end with an expression")
            return self.statements(statements, top=True) + result(self.visit(last.value))

    def statements(self, nodes: list[ast.stmt], *, top: bool = False) -> list[str]:
        lines = []
        for node in nodes:
            if top and not isinstance(node, ast.Assign):
                lines += self._localise(node)
            lines += self._statement(node)
        return lines

    def _localise(self, node: ast.stmt) -> list[str]:
        """Copy into locals the module's values that a statement may or may not replace."""
        lines = []
        for child in ast.walk(node):
            stored = isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store) and child.id
            if stored and self.names.get(stored, stored) != stored:
                lines.append(f"{stored} = {self.names[stored]}")
                self.names[stored] = stored
        return lines

    def _statement(self, node: ast.stmt) -> list[str]:
        match node:
            case ast.Assign(targets=[target]):
                value = self.visit(node.value).text
                return [f"{self.target(target)} = {value}"]
            case ast.AugAssign() if type(node.op) in BINARY:
                self.visit(node.target)
                symbol = BINARY[type(node.op)][0]
                return [f"{self.target(node.target)} {symbol}= {self.visit(node.value).text}"]
            case ast.Expr():
                return [self.visit(node.value).text]
            case ast.Return():
                return [f"return {self.visit(node.value).text}" if node.value else "return"]
            case ast.For(orelse=[]):
                values = self.visit(node.iter).text
                head = f"for {self.target(node.target)} in {values}:"
                return [head, *indented(self.statements(node.body) or ["pass"])]
            case ast.If():
                return self._branches(node)
        first = ast.unparse(node).split("\n")[0]
        raise Refused(node, f"{first!r} is not allowed in a spec; use assignment, if, for and return")

    def _branches(self, node: ast.If) -> list[str]:
        test = self.visit(node.test)
        if test.known:
            return self.statements(node.body if test.value else node.orelse)
        lines = [f"if {test.text}:", *indented(self.statements(node.body) or ["pass"])]
        otherwise = self.statements(node.orelse)
        heads = [line for line in otherwise if not line.startswith((" ", "elif ", "else:"))]
        if len(heads) == 1 and heads[0].startswith("if "):
            return [*lines, f"el{otherwise[0]}", *otherwise[1:]]
        return [*lines, "else:", *indented(otherwise)] if otherwise else lines


def parse_expression(text: Text) -> ast.expr:
    return parse(text, "eval").body


def parse(text: Text, mode: str, form: str = "{}") -> Any:
    """Parse `text`, set into `form`. The tree is shared, so it must not be changed."""
    if len(text) > MAX_CHARACTERS:
        raise invalid(text.at, f"code is limited to {MAX_CHARACTERS:,} characters; move it to a function")
    try:
        return _parse(form.format(text.strip()), mode)
    except (SyntaxError, ValueError) as error:
        at = text.at._replace(line=text.at.line + (getattr(error, "lineno", None) or 1) - 1)
        advice = "inside {...} or [...], quote code that holds a comma or a bracket"
        reason = str(getattr(error, "msg", error))
        if reason.startswith("invalid") and "U+" in reason:
            advice = "type it as plain ASCII"
        raise invalid(at, f"{text.strip()[:60]!r} is not valid Python: {reason}; {advice}") from None
    except (RecursionError, MemoryError):
        raise invalid(text.at, f"code is nested more than {MAX_NESTING} deep; name some parts") from None


@lru_cache(maxsize=8192)
def _parse(text: str, mode: str) -> ast.AST:
    with warnings.catch_warnings(action="error"):
        tree = ast.parse(text, mode=mode)
    if len(text) > MAX_NESTING:
        level: list[ast.AST] = [tree]
        for _ in range(MAX_NESTING):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise RecursionError
    return tree
