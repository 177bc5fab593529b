"""`specnn generate`."""

from argparse import Namespace
from pathlib import Path

from specnn_generator.catalog import load_catalog
from specnn_generator.project import find_project
from specnn_generator.writing.output import apply_changes, find_changes
from specnn_generator.writing.rendering import render


def run(arguments: Namespace) -> int:
    project = find_project(Path.cwd())
    catalog = load_catalog(project)
    files = render(project, catalog)
    changes = find_changes(project, files)
    apply_changes(project, changes)
    for change in changes:
        print("removed" if change.new is None else "wrote", project.shown(change.path))
    print(f"{len(files)} files are up to date with {len(project.spec_files)} spec files.")
    return 0
