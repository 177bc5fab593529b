"""Breaks long lines of code, and lays out docstrings, since no formatter runs over the output."""

import functools
import itertools
import re
import textwrap
from collections.abc import Iterable

from specnn_generator.language.source import escaped

WIDTH = 110
_STEP = "    "
STRING = r"""f?"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_STRING_OR_BRACKET = re.compile(STRING + r"|[()\[\]{}]")
_LONE_STRING = re.compile(r'(f?)"((?:[^"\\]|\\.)*)"(,?)')
_STATEMENT = re.compile(r"((?:el)?if |return |[\w., ]+ [-+*/]?= )(.+?)(:?)")
_PROSE = re.compile(r"(?![-*] )\S")
# Where an expression may break, from the loosest binding to the tightest.
_BREAKS = [re.compile(pattern) for pattern in (" (?=for )", " (?=if |else )", " (?=or )", " (?=and )")]
_ARITHMETIC_BREAKS = [re.compile(pattern) for pattern in (" (?=[-+|] )", " (?=[*/&] )")]


def code(lines: str | Iterable[str], depth: int = 0) -> str:
    """Indent lines of code by `depth` levels, and break those that are too long."""
    laid_out = []
    for line in [lines] if isinstance(lines, str) else lines:
        text = line.lstrip(" ")
        laid_out += _statement(text, _STEP * depth + " " * (len(line) - len(text)))
    return "\n".join(laid_out)


def docstring(text: str, depth: int = 0) -> str:
    """Quote `text`, whatever it holds. A paragraph with a line that is too long is filled again."""
    indent, lines = _STEP * depth, []
    room = WIDTH - len(indent) - 3
    safe = [escaped(line.rstrip()).replace('"""', '\\"\\"\\"') for line in text.strip().split("\n")]
    for is_prose, group in itertools.groupby(safe, key=lambda line: _PROSE.match(line) is not None):
        paragraph = list(group)
        if is_prose and any(len(line) > room for line in paragraph):
            paragraph = [" ".join(paragraph)]
        for line in paragraph:
            lines += [line] if len(line) <= room else _wrapped(line, room)
    if len(lines) == 1 and not lines[0].endswith('"') and len(indent) + len(lines[0]) + 6 <= WIDTH:
        return f'{indent}"""{lines[0]}"""'
    return "\n".join(
        [f'{indent}"""{lines[0]}', *(line and indent + line for line in lines[1:]), f'{indent}"""']
    )


def _wrapped(line: str, width: int) -> list[str]:
    deeper = _STEP * 2 if line.startswith(_STEP) else ""
    return textwrap.wrap(
        line, width, subsequent_indent=deeper, break_long_words=False, break_on_hyphens=False
    )


def _statement(text: str, indent: str) -> list[str]:
    if len(indent) + len(text) <= WIDTH:
        return [indent + text]
    match = _STATEMENT.fullmatch(text)
    if match and any(pattern.search(_outline(match[2])) for pattern in _BREAKS + _ARITHMETIC_BREAKS):
        return [f"{indent}{match[1]}(", *_expression(match[2], indent + _STEP), f"{indent}){match[3]}"]
    return _at_brackets(text, indent)


def _expression(text: str, indent: str) -> list[str]:
    """Lay out text that is inside brackets, where it may break anywhere."""
    if len(indent) + len(text) <= WIDTH:
        return [indent + text]
    if match := _LONE_STRING.fullmatch(text):
        return _string(match, indent)
    outline = _outline(text)
    if ", " in outline and " for " not in outline and not outline.startswith("for "):
        items = _split(text, outline, re.compile(", "))
        return [line for item in items for line in _expression(item.removesuffix(",") + ",", indent)]
    for pattern in _BREAKS + _ARITHMETIC_BREAKS:
        if pattern.search(outline):
            return [line for part in _split(text, outline, pattern) for line in _expression(part, indent)]
    return _at_brackets(text, indent)


def _at_brackets(text: str, indent: str) -> list[str]:
    spans = [match.span(1) for match in re.finditer(r"[(\[{](\0+)", _outline(text))]
    if not spans:
        return [indent + text]
    start, end = spans[0] if text.startswith("def ") else max(spans, key=lambda span: span[1] - span[0])
    return [indent + text[:start], *_expression(text[start:end], indent + _STEP), indent + text[end:]]


def _string(match: re.Match[str], indent: str) -> list[str]:
    """Split a string literal into adjacent ones, at spaces outside its fields."""
    prefix, content, comma = match.groups()
    pieces = [""]
    for word in re.findall(r"(?:\{[^{}]*\}|[^ ])+ *| +", content):
        if pieces[-1] and len(indent) + len(pieces[-1]) + len(word) + 4 > WIDTH:
            pieces.append("")
        pieces[-1] += word
    lines = [f'{indent}{prefix if re.search("[{}]", piece) else ""}"{piece}"' for piece in pieces]
    return [*lines[:-1], lines[-1] + comma]


@functools.lru_cache(maxsize=1024)
def _outline(text: str) -> str:
    """The text with its strings, and whatever is inside its outermost brackets, blanked out."""
    outline, depth, start = list(text), 0, 0
    for match in _STRING_OR_BRACKET.finditer(text):
        if len(match[0]) > 1:
            outline[match.start() : match.end()] = "_" * len(match[0])
        elif match[0] in "([{":
            start = start if depth else match.end()
            depth += 1
        elif not (depth := depth - 1):
            outline[start : match.start()] = "\0" * (match.start() - start)
    return "".join(outline)


def _split(text: str, outline: str, pattern: re.Pattern[str]) -> list[str]:
    bounds = [0, *(edge for match in pattern.finditer(outline) for edge in match.span()), len(text)]
    return [text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True)]
