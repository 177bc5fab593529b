"""Expands a spec file, with its includes, variants and ranks, into one validated mapping per member."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from specnn_generator.problems import InvalidInput, Position, Problem, invalid, unknown
from specnn_generator.project import Project
from specnn_generator.reading.document import List, Mapping, Text, located, read_document
from specnn_generator.reading.format import FILE, FILE_FIELDS, MEMBER
from specnn_generator.reading.version import FORMAT_VERSION

MAX_MEMBERS = 64
MAX_INCLUDES = 16
MAX_RANK = 32
_MAX_TEXT = 1 << 20
_PLACEHOLDER = re.compile(r"(?<!\{)\{(\w+)\}")


@dataclass(frozen=True)
class Member:
    spec: Mapping
    constants: dict[str, Any]


@dataclass(frozen=True)
class Family:
    path: Path
    document: Mapping
    members: tuple[Member, ...]


def read_family(project: Project, path: Path) -> Family:
    problems: list[Problem] = []
    document = _read(project, path, problems)
    if "format" not in document and not problems:
        problems.append(
            Problem(document.at, f"the key 'format' is missing; start with 'format: {FORMAT_VERSION}'")
        )
    base = _with_includes(project, path, document, [path], problems)
    variants = [MEMBER.merge(base, variant) for variant in document.get("variants", ())] or [base]
    if sum(len(dims) if type(dims := v.get("dims")) is List else 1 for v in variants) > MAX_MEMBERS:
        raise invalid(document.at, f"the file describes more than {MAX_MEMBERS} modules; split it")
    for variant in variants:
        MEMBER.check(variant, variant.at, problems)
    if problems:
        raise InvalidInput(*problems)
    members = [member for variant in variants if variant for member in _ranks(variant)]
    return Family(path, document, tuple(members))


def _read(project: Project, path: Path, problems: list[Problem]) -> Mapping:
    """Read a file and check its own keys. A misspelt key is noted and dropped, so that checking goes on."""
    document = read_document(path, project.shown(path))
    found: list[Problem] = []
    FILE.check(document, Position(project.shown(path)), found)
    strays = [key for key in document if key not in FILE.fields] if type(document) is Mapping else []
    if len(found) > len(strays):
        raise InvalidInput(*problems, *found)
    problems += found
    for key in strays:
        del document[key]
    if document.get("format", FORMAT_VERSION) != FORMAT_VERSION:
        message = (
            f"format {document['format']} is not supported; this specnn reads 'format: {FORMAT_VERSION}'"
        )
        raise invalid(document.key("format"), message)
    return document


def _with_includes(
    project: Project, path: Path, document: Mapping, seen: list[Path], problems: list[Problem]
) -> Mapping:
    merged = None
    for name in document.get("include", ()):
        included = _find_include(project, path, name)
        if included in seen or len(seen) > MAX_INCLUDES:
            message = f"{name!r} is included twice, or is one of more than {MAX_INCLUDES}; remove it"
            raise invalid(name.at, message)
        seen.append(included)
        fragment = _read(project, included, problems)
        for key in fragment.keys() & FILE_FIELDS.keys() - {"format", "include"}:
            raise invalid(fragment.key(key), f"an included file cannot hold {key!r}; move it to the spec")
        merged = MEMBER.merge(merged, _with_includes(project, included, fragment, seen, problems))
    own = {key: value for key, value in document.items() if key not in FILE_FIELDS}
    return MEMBER.merge(merged, located(Mapping, own, document.at))


def _find_include(project: Project, path: Path, name: Text) -> Path:
    """Only the project's own fragments can be included, whatever the name holds."""
    included = Path(os.path.normpath(path.parent / name))
    if included not in project.fragments:
        known = [project.relative(fragment, path.parent) for fragment in project.fragments]
        raise invalid(name.at, unknown("file to include", name, known) + " (its name starts with '_')")
    return included


def _ranks(variant: Mapping) -> list[Member]:
    given = variant.get("constants", {})
    constants = {str(name): plain(value) for name, value in given.items()}
    if "dims" not in variant:
        return [Member(_substitute(variant, constants) if constants else variant, constants)]
    if not variant["dims"] or not all(0 <= dims <= MAX_RANK for dims in variant["dims"]):
        raise invalid(variant["dims"].at, f"expected ranks from 0 to {MAX_RANK}, such as [1, 2, 3]")
    ranked = [{**constants, "dims": dims} for dims in variant["dims"]]
    return [Member(_substitute(variant, constants), constants) for constants in ranked]


def _substitute(value: Any, constants: dict[str, Any]) -> Any:
    """Replace `{name}` in every text."""
    kind = type(value)
    if kind is Text and "{" in value:
        if value.count("{") * len(str(constants)) > _MAX_TEXT:
            raise invalid(value.at, "this text is too long once its constants are filled in; shorten it")
        text = _PLACEHOLDER.sub(lambda match: str(constants.get(match[1], match[0])), value)
        return located(Text, text, value.at)
    if kind is Mapping:
        pairs = [(_substitute(key, constants), _substitute(item, constants)) for key, item in value.items()]
        return located(Mapping, pairs, value.at)
    if kind is List:
        return located(List, [_substitute(item, constants) for item in value], value.at)
    return value


def plain(value: Any) -> Any:
    """A literal without positions, with tuples for lists."""
    if isinstance(value, list):
        return tuple(map(plain, value))
    return str(value) if isinstance(value, str) else value
