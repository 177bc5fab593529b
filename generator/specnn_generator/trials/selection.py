"""Opens the current project for running, and picks specs by name."""

import sys
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from specnn_generator.catalog import load_catalog
from specnn_generator.model import Catalog, Spec
from specnn_generator.problems import InvalidInput, Position, Problem, invalid, unknown
from specnn_generator.project import Project, find_project
from specnn_generator.writing.output import find_changes
from specnn_generator.writing.rendering import render

NAMES_HELP = "a module, a functional or a pattern such as 'Conv*' (default: all)"


def open_project(names: Sequence[str]) -> tuple[Project, list[Spec]]:
    """Make the project's packages importable, once its generated code is known to match its specs."""
    project = find_project(Path.cwd())
    catalog = load_catalog(project)
    specs = _named(project, catalog, names)
    for change in find_changes(project, render(project, catalog)):
        if change.path.suffix == ".py":
            message = f"this file is {change.kind}, so the specs would not be what runs"
            raise invalid(Position(project.shown(change.path)), f"{message}; run 'specnn generate'")
    sys.path[:0] = map(str, (project.output, project.root, project.root / "src"))
    return project, specs


def _named(project: Project, catalog: Catalog, names: Sequence[str]) -> list[Spec]:
    def spellings(spec: Spec) -> list[str]:
        return [spec.name, *([spec.functional.name] if spec.functional else [])]

    def matches(spec: Spec, name: str) -> bool:
        return any(fnmatchcase(spelling, name) for spelling in spellings(spec))

    known = [spelling for spec in catalog.specs for spelling in spellings(spec)]
    missing = [name for name in names if not any(matches(spec, name) for spec in catalog.specs)]
    if missing:
        at = Position(project.shown(project.specs))
        raise InvalidInput(*(Problem(at, unknown("module", name, known)) for name in missing))
    return [spec for spec in catalog.specs if not names or any(matches(spec, name) for name in names)]
