"""Finds hand-written Python, and the names that it defines, without importing it."""

import importlib.util
import re
import symtable
import sys
import warnings
from pathlib import Path

from specnn_generator.problems import unknown
from specnn_generator.project import project_folders

# A file with one of these may define names that cannot be read from its source.
_DYNAMIC = re.compile(r"import \*|\b(globals|vars)\(\)|^(def )?__getattr__\b", re.MULTILINE)


def package_folder(root: Path, package: str) -> Path | None:
    """Look in the project's usual places, on the import path, and then anywhere in the project."""
    top, *inner = parts = package.split(".")
    for base in (root, root / "src", *map(Path, sys.path)):
        if (folder := base.joinpath(*parts)).is_dir():
            return folder
    found = importlib.util.find_spec(top)  # An editable installation may be on no path.
    installed = (found and found.submodule_search_locations) or ()
    tops = (*map(Path, installed), *(folder for folder in project_folders(root) if folder.name == top))
    return next((folder for base in tops if (folder := base.joinpath(*inner)).is_dir()), None)


def source_files(root: Path, package: str) -> dict[str, Path] | None:
    """The source of each module in `package`."""
    folder = package_folder(root, package)
    if folder is None:
        return None
    files = {path.stem: path for path in folder.glob("*.py") if path.stem != "__init__"}
    return files | {path.parent.name: path for path in folder.glob("*/__init__.py")}


class SourceFile:
    def __init__(self, path: Path, module: str) -> None:
        self.path = path
        self.module = module
        self.text = path.read_text("utf-8-sig", errors="replace")

    def lacks(self, name: str) -> str | None:
        """Say so, if importing `name` from this file would surely fail."""
        # The usual definitions are found without parsing, which keeps `generate` quick.
        usual = re.compile(rf"\n(def |class )?{re.escape(name)}(?(1)[(:]| = )")
        if usual.search(self.text) or _DYNAMIC.search(self.text):
            return None
        try:
            with warnings.catch_warnings(action="ignore"):
                symbols = symtable.symtable(self.text, self.path.name, "exec").get_symbols()
        except (SyntaxError, ValueError) as error:
            return f"{self.module} is not valid Python: {error}"
        names = [
            s.get_name() for s in symbols if s.is_assigned() or s.is_imported() or s.is_declared_global()
        ]
        if self.path.stem == "__init__":
            names += [entry.stem for entry in self.path.parent.iterdir()]
        return None if name in names else unknown(f"name in {self.module}", name, names)
