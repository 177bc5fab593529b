"""`specnn check`."""

import difflib
from argparse import Namespace
from pathlib import Path

from specnn_generator.catalog import load_catalog
from specnn_generator.project import find_project
from specnn_generator.writing.leftovers import leftovers
from specnn_generator.writing.output import find_changes
from specnn_generator.writing.rendering import render


def run(arguments: Namespace) -> int:
    project = find_project(Path.cwd())
    files = render(project, load_catalog(project))
    changes = find_changes(project, files)
    for change in changes:
        name = project.shown(change.path)
        print(f"{change.kind}: {name}")
        if change.old is not None and change.new is not None:
            old, new = (content.decode(errors="replace").splitlines() for content in (change.old, change.new))
            print("\n".join(difflib.unified_diff(old, new, name, f"{name} (from the specs)", lineterm="")))
    left = leftovers(project)
    for line in left:
        print(line)
    if changes:
        print(f"{len(changes)} generated file(s) do not match the specs; run 'specnn generate'.")
    if changes or left:
        return 1
    print(f"{len(files)} files are up to date with {len(project.spec_files)} spec files.")
    return 0
