"""Finds what was generated under another `package`, `output` or `reference`.

It is reported and never deleted: it lies outside the output folders, and programs may still import it.
"""

import os
from pathlib import Path

from specnn_generator.building.namespaces import MODULES
from specnn_generator.project import Project, project_folders
from specnn_generator.writing.rendering import MARKER_PATTERN, marked_source


def leftovers(project: Project) -> list[str]:
    """One line for each such folder."""
    lines = []
    for folder in (project.root, *project_folders(project.root)):
        kinds = (
            ("package", project.package_folder, folder / "py.typed", f"{MODULES}/*.py"),
            ("reference", project.reference, folder / "coverage.md", "*.md"),
        )
        for what, current, sign, pattern in kinds:
            elsewhere = _source(sign) and folder != current.resolve()
            # Its specs tell it from a copy of somebody else's package.
            if elsewhere and any(_is_own_spec(project, _source(path)) for path in folder.glob(pattern)):
                now = f"the {what} is now in {project.shown(current)}"
                lines.append(f"left behind: {project.shown(folder)} ({now}); delete its generated files")
    return lines


def _source(path: Path) -> str | None:
    """What a file's marker says that it was generated from."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        first = file.readline()
    return marked_source(first.decode(errors="replace")) if MARKER_PATTERN.match(first) else None


def _is_own_spec(project: Project, source: str | None) -> bool:
    return source is not None and (project.root / source).is_file()
