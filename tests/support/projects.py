"""Projects of specs in temporary folders, used as the command line uses them."""

import contextlib
import importlib
import io
import sys
from pathlib import Path
from typing import NamedTuple

from specnn_generator.cli import main

REPOSITORY = Path(__file__).parents[2]
SAMPLE_PROJECT = REPOSITORY / "tests/generator/project"


class Outcome(NamedTuple):
    code: int
    out: str
    errors: list[str]


def write_project(root, package="layers", **specs):
    """Write `specs/NAME.yaml` for each keyword, from text or bytes."""
    (root / "specs").mkdir(parents=True, exist_ok=True)
    (root / "pyproject.toml").write_text(f'[tool.specnn]\npackage = "{package}"\n')
    for name, spec in specs.items():
        (root / "specs" / f"{name}.yaml").write_bytes(spec if isinstance(spec, bytes) else spec.encode())
    return root


def command(root, *arguments):
    out, errors = io.StringIO(), io.StringIO()
    with contextlib.chdir(root), contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        code = main(arguments)
    return Outcome(code, out.getvalue(), errors.getvalue().splitlines())


def snapshot(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*") if path.is_file()}


@contextlib.contextmanager
def generated_package(root, package="layers"):
    """Generate the project and import its package, which is forgotten afterwards."""
    outcome = command(root, "generate")
    assert outcome.code == 0, outcome.errors
    folders = [str(root), str(root / "generated")]
    sys.path[:0] = folders
    importlib.invalidate_caches()
    try:
        yield importlib.import_module(package)
    finally:
        for name, module in list(sys.modules.items()):
            if (vars(module).get("__file__") or "").startswith(str(root)):
                del sys.modules[name]
        sys.path[:] = [folder for folder in sys.path if folder not in folders]
