"""`specnn init`."""

import json
import re
import shlex
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import jinja2

from specnn_generator.catalog import load_catalog
from specnn_generator.problems import InvalidInput, Position, Problem, invalid
from specnn_generator.project import find_project, installed_folder, is_dotted_name
from specnn_generator.reading.format import json_schema
from specnn_generator.writing.output import apply_changes, find_changes
from specnn_generator.writing.rendering import render

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "spec.schema.json": "schema.json",
    "specs/swish.yaml": "swish.yaml",
    "specs/unit_length.yaml": "unit_length.yaml",
    "specs/block.yaml": "block.yaml",
    "{package}_operators/__init__.py": "operators.py",
    "{package}_operators/unit_length.py": "unit_length.py",
    ".github/workflows/specs.yml": "workflow.yml",
    ".pre-commit-config.yaml": "pre-commit.yaml",
}
_FALLBACK = "my_layers"
# The package lies in the project's root, where it would hide any of these.
_TAKEN = (
    {"docs", "specs", "specnn", "specnn_generator", "specnn_runtime", "nn", "kit", "dispatch", "vector"}
    | {"jinja2", "llvmlite", "markupsafe", "numba", "numpy", "safetensors", "torch", "yaml"}
    | sys.stdlib_module_names
)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="a new or existing folder")
    parser.add_argument("--package", help="the name to import (default: from DIR)")


def run(arguments: Namespace) -> int:
    root: Path = arguments.folder
    package = _package_named_after(root) if arguments.package is None else arguments.package
    if not _is_usable(package):
        message = (
            f"--package must be a lower-case name that hides no other, such as {_FALLBACK}, got {package!r}"
        )
        raise invalid(Position(str(root)), message)
    files = {root / path.format(package=package): template for path, template in _FILES.items()}
    outputs = (root / package, root / "docs/reference")
    existing = [path for path in (*files, *outputs) if path.exists() or path.is_symlink()]
    if existing:
        message = "this exists already, and init overwrites nothing; move it away, or choose another folder"
        raise InvalidInput(*(Problem(Position(str(path)), message) for path in existing))

    loader = jinja2.FileSystemLoader(installed_folder("templates") / "starter")
    templates = jinja2.Environment(
        loader=loader, undefined=jinja2.StrictUndefined, keep_trailing_newline=True
    )
    templates.globals.update(package=package, schema=json.dumps(json_schema(), indent=2))
    for path in files:
        path.parent.mkdir(parents=True, exist_ok=True)
    for path, template in files.items():
        path.write_text(templates.get_template(f"{template}.jinja").render(), "utf-8")
        print("wrote", path)
    project = find_project(root)
    apply_changes(project, find_changes(project, render(project, load_catalog(project))))
    print(f"Generated the package {package}. Next:\n\n    cd {shlex.quote(str(root))}\n    specnn test\n")
    print("After editing a spec, run 'specnn generate', or leave 'specnn generate --watch' running.")
    return 0


def _package_named_after(folder: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).strip("_")
    return name if _is_usable(name) else _FALLBACK


def _is_usable(package: str) -> bool:
    plain = re.fullmatch(r"[a-z][a-z0-9_]*(?<!_)", package)
    return bool(plain) and is_dotted_name(package) and package not in _TAKEN
