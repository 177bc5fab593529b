"""What is wrong with the input, and where."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

_OLD_FLAGS = {"yes": "true", "on": "true", "no": "false", "off": "false"}


class Position(NamedTuple):
    path: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}"


class Problem(NamedTuple):
    at: Position
    message: str

    def __str__(self) -> str:
        return f"{self.at}: {self.message}"


class InvalidInput(Exception):
    """Specs or settings that cannot be used. Its text has one line for each problem."""

    def __init__(self, *problems: Problem) -> None:
        # The members of a family repeat each other's problems.
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))


def invalid(at: Position, message: str) -> InvalidInput:
    return InvalidInput(Problem(at, message))


def flag_advice(word: object) -> str | None:
    """What to write in place of a word that only the older YAML 1.1 reads as true or false."""
    meant = _OLD_FLAGS.get(word.lower()) if isinstance(word, str) else None
    return meant and f"write {meant}, since YAML 1.2 reads {word!r} as text"


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is not among `known`, and suggest what was meant."""
    if advice := flag_advice(name) if what == "name" else None:
        return f"unknown name {name!r}; {advice}"
    choices = sorted(known)
    close = difflib.get_close_matches(str(name), choices, n=1)
    if close:
        return f"unknown {what} {name!r}; did you mean {close[0]!r}?"
    if not choices:
        return f"unknown {what} {name!r}; there are none here, so declare it or remove it"
    listed = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"unknown {what} {name!r}; expected one of {listed}"
