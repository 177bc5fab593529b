"""Compares rendered files with the disk, and brings the disk into line."""

import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from specnn_generator.problems import InvalidInput, Position, Problem
from specnn_generator.project import Project
from specnn_generator.writing.rendering import MARKER_PATTERN, marked_source

_TEMPORARY = ".specnn-tmp"
_LEFT_BY_A_KILLED_RUN = re.compile(rf"\..+\.(py|typed|md)\.\d+{re.escape(_TEMPORARY)}")


class Change(NamedTuple):
    path: Path
    old: bytes | None  # None if the file is missing.
    new: bytes | None  # None if the file is an orphan.

    @property
    def kind(self) -> str:
        return "missing" if self.old is None else "orphaned" if self.new is None else "changed"


def find_changes(project: Project, files: dict[Path, str]) -> list[Change]:
    """List what differs. Raise `InvalidInput` if writing would touch something that is not ours."""
    changes, problems = [], []
    for path, text in files.items():
        if obstacle := _obstacle(project, path):
            problems.append(obstacle)
            continue
        old, new = path.read_bytes() if path.exists() else None, text.encode()
        if old is not None and not MARKER_PATTERN.match(old):
            message = "specnn did not write this file, so it will not overwrite it; move it away"
            problems.append(Problem(Position(project.shown(path)), message))
        elif old is None or old.replace(b"\r\n", b"\n") != new:  # Git may check files out with CRLF.
            changes.append(Change(path, old, new))
            if path.suffix == ".py" and (problem := _syntax_problem(path, text)):
                problems.append(problem)
    if problems:
        raise InvalidInput(*problems)
    for path in {path for path, our_kind in _existing(project) if our_kind} - files.keys():
        if MARKER_PATTERN.match(old := path.read_bytes()):
            changes.append(Change(path, old, None))
    return sorted(changes, key=lambda change: change.path)


def apply_changes(project: Project, changes: list[Change]) -> None:
    """Write every new file beside its target first, so that a full disk changes nothing."""
    for path, _ in _existing(project):
        if _LEFT_BY_A_KILLED_RUN.fullmatch(path.name):
            path.unlink(missing_ok=True)
    staged = {}
    try:
        for path, _, new in changes:
            if new is not None:
                path.parent.mkdir(parents=True, exist_ok=True)
                staged[path] = path.with_name(f".{path.name}.{os.getpid()}{_TEMPORARY}")
                with staged[path].open("xb") as file:
                    file.write(new)
        for path, temporary in staged.items():
            temporary.replace(path)
    finally:
        for temporary in staged.values():
            temporary.unlink(missing_ok=True)
    for path, _, new in changes:
        if new is None:
            path.unlink()


def _existing(project: Project) -> Iterator[tuple[Path, bool]]:
    """The ordinary files in the output folders, and whether each is of the kind that we write there."""
    code = (Path(folder, name) for folder, _, names in os.walk(project.package_folder) for name in names)
    for paths, suffix in ((code, ".py"), (project.reference.glob("*"), ".md")):
        yield from (
            (path, path.suffix == suffix) for path in paths if path.is_file() and not path.is_symlink()
        )


def _syntax_problem(path: Path, text: str) -> Problem | None:
    """Python refuses a few things only when compiling, such as a lone `*x`."""
    try:
        with warnings.catch_warnings(action="error"):
            compile(text, path, "exec")
    except SyntaxError as error:
        line = text.split("\n")[(error.lineno or 1) - 1].strip()
        message = f"this spec gives the code {line!r}, which is not valid Python: {error.msg}; correct it"
        return Problem(Position(marked_source(text)), message)
    return None


def _obstacle(project: Project, path: Path) -> Problem | None:
    """Find a link, which could lead out of the output folders, or an entry of the wrong kind."""
    for step in (path, *path.parents):
        configured = step in (project.output, project.reference) or not step.is_relative_to(project.root)
        if step.is_symlink() and not configured:
            return Problem(Position(project.shown(step)), "specnn does not write through links; remove it")
        if step.exists() and not (step.is_file() if step == path else step.is_dir()):
            needed = "file" if step == path else "folder"
            return Problem(Position(project.shown(step)), f"specnn needs a {needed} here; move this away")
        if configured:
            break
    return None
