"""Pieces of Python source: literals, precedence, names and annotations."""

import builtins
import json
import keyword
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Text

# From the loosest binding to the tightest.
CONDITIONAL, OR, AND, NOT, COMPARE, BIT_OR, BIT_XOR, BIT_AND, SHIFT, SUM, PRODUCT, UNARY, POWER, ATOM = range(
    14
)

UNKNOWN: Any = object()

_ANNOTATIONS = {
    "int": "int",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "ints": "Sequence[int]",
    "floats": "Sequence[float]",
    "sizes": "int | Sequence[int]",
    "partial_sizes": "int | Sequence[int | None]",
    "tensor": "Tensor",
    "tensors": "Sequence[Tensor]",
    "module": "Module",
    "callable": "Callable[..., Any]",
    "dtype": "kit.DType",
    "device": "kit.DeviceLike",
    "self": "Self",
    "any": "Any",
    "None": "None",
}
_ALTERNATIVES = {name: re.split(r" \| (?!None\])", text) for name, text in _ANNOTATIONS.items()}
# What generated code refers to, so a spec cannot name anything after them.
_GLOBALS = "Any Callable Self Sequence Module Parameter Tensor TensorLike F nn specnn kit vector dispatch"
_BUILT_INS = "bool classmethod dict float getattr hasattr int isinstance list property str super tuple"
RESERVED = frozenset(f"{_GLOBALS} {_BUILT_INS} math warnings self cls operators functions".split())
_NAME = re.compile(r"_?[A-Za-z][A-Za-z0-9_]{0,63}")


class Code(NamedTuple):
    """An expression, with its value if that is known when generating."""

    text: str
    precedence: int = ATOM
    value: Any = UNKNOWN

    @property
    def known(self) -> bool:
        return self.value is not UNKNOWN

    def within(self, precedence: int) -> str:
        return self.text if self.precedence >= precedence else f"({self.text})"


def constant(value: Any) -> Code:
    text = literal(value)
    return Code(text, UNARY if text[0] == "-" else ATOM, value)


def literal(value: Any) -> str:
    if isinstance(value, str):
        return json.dumps(value) if value.isascii() else repr(str(value))
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, tuple):
        return tuple_of(map(literal, value))
    if isinstance(value, float) and not math.isfinite(value):
        return "math.nan" if math.isnan(value) else "math.inf" if value > 0 else "-math.inf"
    return "..." if value is ... else repr(value)


def formatted(content: str) -> str:
    """The f-string that holds `content`, whose fields have no double quote or backslash."""
    return 'f"' + escaped(content).replace('"', '\\"') + '"'


def escaped(text: str) -> str:
    """Spell backslashes and unprintable characters as a string literal does."""
    if text.isprintable():
        return text.replace("\\", "\\\\")
    return "".join(c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode() for c in text)


def braced(text: str) -> str:
    """Make text stay text in an f-string."""
    return text.replace("{", "{{").replace("}", "}}")


def tuple_of(items: Iterable[str]) -> str:
    texts = list(items)
    return f"({texts[0]},)" if len(texts) == 1 else f"({', '.join(texts)})"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def guarded(condition: Code, lines: list[str]) -> list[str]:
    if condition.known or not lines:
        return lines if condition.value else []
    return [f"if {condition.text}:", *indented(lines)]


def is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name in RESERVED or name.endswith(("_operators", "_functions"))


def checked_name(name: Text) -> str:
    """Refuse a name that is not a plain identifier, or that would hide one that generated code needs."""
    if not _NAME.fullmatch(name):
        raise invalid(name.at, f"{name!r} is not a valid name; use up to 64 ASCII letters, digits and '_'")
    if is_reserved(name):
        raise invalid(name.at, f"the name {name!r} is reserved; choose another, such as '{name}_'")
    return str(name)


def checked_global(name: Text) -> str:
    """The same, for the name of a class or function, which must not hide one of Python's either."""
    if hasattr(builtins, name):
        raise invalid(
            name.at, f"{name!r} would hide Python's own; give this class or functional another name"
        )
    return checked_name(name)


def parse_types(text: Text) -> tuple[str, ...]:
    types = tuple(part.strip() for part in text.split("|"))
    for name in types:
        if name not in _ANNOTATIONS:
            raise invalid(text.at, unknown("type", name, _ANNOTATIONS))
    return types


def annotation(types: Iterable[str], *, argument: bool = False) -> str:
    """An argument that is a tensor may also be an ndarray. Any other name is that of a class."""
    parts = [part for name in types for part in _ALTERNATIVES.get(name, [name])]
    if "Any" in parts:
        return "Any"
    parts = ["TensorLike" if argument and part == "Tensor" else part for part in dict.fromkeys(parts)]
    return " | ".join(sorted(parts, key="None".__eq__))


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})", "_", name).lower()
