"""Reads YAML into texts, mappings and lists that know their position."""

import re
from pathlib import Path
from typing import Any

import yaml

from specnn_generator.problems import Position, invalid, unknown
from specnn_generator.text import advice_for, offset_position, read_text

MAX_VALUES = 20_000
MAX_DEPTH = 32

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"[-+]?[0-9]{1,30}")
_FLOAT = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    ".inf": float("inf"),
    "-.inf": float("-inf"),
    ".nan": float("nan"),
}
_MERGE_KEY = "<<"
_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\xab"
_PROSE_KEYS = ("doc", "message", "differences", "repr", "pretty_print", "show")
_GENERAL_ADVICE = "check the indentation, and quote text that holds a comma, a bracket, '*' or ': '"
_ADVICE = {"\t": "replace the tab on line {line} with spaces"}


class Text(str):
    at: Position


class Mapping(dict[Any, Any]):
    at: Position

    def key(self, name: str) -> Position:
        """Where the key `name` is written, or the mapping if it has no such key."""
        return next((key.at for key in self if key == name), self.at)


class List(list[Any]):
    at: Position


def located(kind: type, content: Any, at: Position) -> Any:
    value = kind(content)
    value.at = at
    return value


def position(value: object, otherwise: Position) -> Position:
    """Numbers, booleans and None carry no position, so they borrow their key's or their list's."""
    return getattr(value, "at", otherwise)


def read_document(path: Path, shown: str) -> Any:
    """Read the one YAML document in `path`; `shown` is its name in messages."""
    text = read_text(path, shown)
    try:
        return _Reader(text, shown).document()
    except yaml.reader.ReaderError as error:
        at = offset_position(shown, text.encode(), error.position)
        raise invalid(at, "the file holds a control character; remove it, and save it as UTF-8") from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        at = Position(shown, mark.line + 1, mark.column + 1) if mark else Position(shown)
        advice = advice_for(text, at, _ADVICE) or _GENERAL_ADVICE
        raise invalid(at, f"not valid YAML: {error.problem}; {advice}") from None


def _merged(mapping: Mapping) -> Mapping:
    """Apply `<<`: the mapping's own keys win, then those of the earlier of the mappings that it names."""
    at, named = mapping.key(_MERGE_KEY), mapping.pop(_MERGE_KEY)
    merged = located(Mapping, (), mapping.at)
    for other in named if isinstance(named, list) else [named]:
        if not isinstance(other, dict):
            raise invalid(at, "the merge key '<<' takes a mapping or a list of them, such as '<<: *name'")
        merged.update({key: value for key, value in other.items() if key not in merged})
    merged.update(mapping)
    return merged


class _Reader:
    """Builds values from parser events, so that the limits apply before anything large is built."""

    def __init__(self, text: str, shown: str) -> None:
        self.next_event = _LOADER(text).get_event
        self.lines = text.split("\n")
        self.shown = shown
        self.count = 0
        self.deepest = 0
        self.key = ""  # The one whose value is being read.
        self.anchors: dict[str, tuple[Any, int, int]] = {}

    def document(self) -> Any:
        """The file's one document. A stray `---` starts an empty one, which does not count."""
        self.next_event()
        found = None
        while not isinstance(start := self.next_event(), yaml.StreamEndEvent):
            value = self.value(self.next_event(), 0)
            self.next_event()
            if value is not None and found is not None:
                raise invalid(self.position(start), "a second document starts here; give it its own file")
            found = value if found is None else found
        if found is None:
            raise invalid(Position(self.shown), "the file is empty; a spec starts with 'format: 1'")
        return found

    def position(self, event: Any) -> Position:
        mark = event.start_mark
        return Position(self.shown, mark.line + 1, mark.column + 1)

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.AliasEvent:
            if event.anchor not in self.anchors:
                message = unknown("alias", event.anchor, self.anchors)
                raise invalid(self.position(event), f'{message} (to unpack, quote it: "*{event.anchor}")')
            value, size, height = self.anchors[event.anchor]
            self.grow(event, size, depth + height)
            return value
        if event.tag is not None:
            raise invalid(self.position(event), f"YAML tags are not supported; remove {event.tag!r}")
        first = self.count
        self.grow(event, 1, depth)
        if kind is yaml.ScalarEvent:
            value = self.scalar(event)
        elif kind is yaml.MappingStartEvent:
            value = self.mapping(event, depth + 1)
        else:
            value = located(List, (), self.position(event))
            while type(item := self.next_event()) is not yaml.SequenceEndEvent:
                value.append(self.value(item, depth + 1))
        if event.anchor is not None:
            self.anchors[event.anchor] = value, self.count - first, self.deepest - depth
        return value

    def grow(self, event: Any, size: int, depth: int) -> None:
        self.count += size
        if self.count > MAX_VALUES:
            raise invalid(self.position(event), f"the file holds more than {MAX_VALUES:,} values; split it")
        if depth > self.deepest:
            self.deepest = depth
            if depth > MAX_DEPTH:
                raise invalid(self.position(event), f"nested more than {MAX_DEPTH} deep; flatten it")

    def mapping(self, start: Any, depth: int) -> Mapping:
        mapping = located(Mapping, (), self.position(start))
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            at = self.position(event)
            if type(event) is not yaml.ScalarEvent:
                raise invalid(at, "a key must be plain text; quote any text that holds '{' or '['")
            if event.value in mapping:
                first = mapping.key(event.value).line
                raise invalid(at, f"the key {event.value!r} is already on line {first}; remove one of them")
            outer, self.key = self.key, event.value
            mapping[located(Text, event.value, at)] = self.value(self.next_event(), depth)
            self.key = outer
        return _merged(mapping) if _MERGE_KEY in mapping else mapping

    def scalar(self, event: Any) -> Any:
        text = event.value
        if not event.style:
            if text.startswith(tuple(_CURLY_QUOTES)) and self.key not in _PROSE_KEYS:
                message = f"the curly quotes would be part of the text {text[:60]!r}; use straight quotes"
                raise invalid(self.position(event), message)
            if text in _WORDS:
                return _WORDS[text]
            if text[0] in "0123456789+-.":
                if _INTEGER.fullmatch(text):
                    return int(text)
                if _FLOAT.fullmatch(text):
                    return float(text)
        at = self.position(event)
        if event.style == "|" and at.line < len(self.lines):  # The text starts on the next line.
            first = self.lines[at.line]
            at = Position(at.path, at.line + 1, len(first) - len(first.lstrip()) + 1)
        return located(Text, text, at)
