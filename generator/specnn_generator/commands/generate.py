"""`specnn generate`."""

import sys
import time
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from specnn_generator.catalog import load_catalog
from specnn_generator.language.definitions import source_files
from specnn_generator.problems import InvalidInput
from specnn_generator.project import Project, find_project
from specnn_generator.writing.leftovers import leftovers
from specnn_generator.writing.output import apply_changes, find_changes
from specnn_generator.writing.rendering import render

_POLL_SECONDS = 0.2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--watch", action="store_true", help="generate again at each change, until Ctrl-C")


def run(arguments: Namespace) -> int:
    project = find_project(Path.cwd())
    if arguments.watch:
        with suppress(KeyboardInterrupt):
            _watch(project)
    else:
        _generate(project)
    return 0


def _generate(project: Project) -> None:
    files = render(project, load_catalog(project))
    changes = find_changes(project, files)
    apply_changes(project, changes)
    for change in changes:
        print("removed" if change.new is None else "wrote", project.shown(change.path))
    moved = any(change.old is None and change.path.name in ("py.typed", "index.md") for change in changes)
    for line in leftovers(project) if moved else ():
        print(line)
    print(f"{len(files)} files are up to date with {len(project.spec_files)} spec files.", flush=True)


def _watch(project: Project) -> None:
    """A mistake is printed and waited out, and the last good output stays."""
    print(f"Watching {project.shown(project.specs)}; Ctrl-C stops.", flush=True)
    seen = None
    while True:
        if (stamps := _stamps(project)) != seen:
            seen = stamps
            try:
                project = find_project(project.root)
                _generate(project)
            except (InvalidInput, OSError) as error:
                print(error, file=sys.stderr, flush=True)
        time.sleep(_POLL_SECONDS)


def _stamps(project: Project) -> dict[Path, tuple[int, int]]:
    """The time and size of the settings, the specs and the code that they name."""
    paths = [project.root / "pyproject.toml", *project.yaml_files()]
    for package in filter(None, (project.operators, project.functions)):
        paths += (source_files(project.root, package) or {}).values()
    stamps = {}
    for path in paths:
        with suppress(OSError):  # An editor may be replacing it just now.
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps
