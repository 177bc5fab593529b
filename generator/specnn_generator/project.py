"""A project's settings, from `[tool.specnn]` in its pyproject.toml."""

import keyword
import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from specnn_generator.problems import InvalidInput, Position, Problem, invalid, unknown
from specnn_generator.text import advice_for, read_text

_FOLDERS = {"specs": "specs", "output": "generated", "reference": "docs/reference"}
_PACKAGES = ("package", "operators", "functions")
_LISTS = ("targets", "torch_modules")
_TARGETS = ("specnn", "torch")
_PRIVATE = ("templates", "cpp_namespace", "tensor_package")
_FOREIGN_FOLDERS = ("build", "dist", "node_modules", "site-packages")
_FOREIGN_SIGNS = ("pyproject.toml", "pyvenv.cfg", "conda-meta")
_DEEPEST = 5
_SLASHES = "write '/' between folders, on Windows too"
_TOML_ADVICE = {"\\": _SLASHES, **dict.fromkeys("\u2018\u201c\u201e", "use straight quotes")}


@dataclass(frozen=True)
class Project:
    root: Path
    package: str
    specs: Path
    output: Path
    reference: Path
    templates: Path
    operators: str | None
    functions: str | None
    cpp_namespace: str | None
    targets: tuple[str, ...] = ()
    torch_modules: tuple[str, ...] | None = None
    tensor_package: Path | None = None  # Where the table of Tensor's methods is written.

    @property
    def package_folder(self) -> Path:
        return self.output.joinpath(*self.package.split("."))

    def yaml_files(self) -> list[Path]:
        found = [path for path in self.specs.rglob("*") if path.suffix.lower() in (".yaml", ".yml")]
        # Editors keep copies in hidden files and folders, such as Jupyter's .ipynb_checkpoints.
        visible = [path for path in found if "/." not in f"/{path.relative_to(self.specs).as_posix()}"]
        return sorted(visible, key=Path.as_posix)

    @cached_property
    def spec_files(self) -> list[Path]:
        return [path for path in self.yaml_files() if not path.name.startswith("_")]

    @cached_property
    def fragments(self) -> list[Path]:
        """Files that specs include."""
        return [path for path in self.yaml_files() if path.name.startswith("_")]

    def position_of(self, setting: str) -> Position:
        return _position((self.root / "pyproject.toml").read_text("utf-8-sig"), setting)

    def shown(self, path: Path) -> str:
        """How messages and generated files name a path."""
        return self.relative(path, self.root)

    @staticmethod
    def relative(path: Path, start: Path) -> str:
        return os.path.relpath(path, start).replace(os.sep, "/")


def find_project(start: Path) -> Project:
    """Read the nearest pyproject.toml at or above the folder `start`."""
    start = start.resolve()
    for folder in (start, *start.parents):
        if (folder / "pyproject.toml").is_file():
            return _read_project(folder)
    message = f"not found in {start} or above it; run this inside a project, or start one with 'specnn init'"
    raise invalid(Position("pyproject.toml"), message)


def built_in_project() -> Project:
    """specnn's own specs, for reading."""
    specs = installed_folder("specs")
    packages = ("specnn_runtime._operators", "specnn_runtime._functions")
    return Project(
        specs.parent, "specnn", specs, specs, specs, installed_folder("templates"), *packages, None
    )


def project_folders(root: Path, depth: int = _DEEPEST) -> Iterator[Path]:
    """The folders under `root`, without environments, builds and other projects."""
    try:
        names = sorted(entry.name for entry in os.scandir(root) if entry.is_dir(follow_symlinks=False))
    except OSError:
        return
    for name in names if depth else ():
        folder = root / name
        foreign = name.startswith((".", "_")) or name in _FOREIGN_FOLDERS
        if not foreign and not any(os.path.exists(folder / sign) for sign in _FOREIGN_SIGNS):
            yield folder
            yield from project_folders(folder, depth - 1)


def is_dotted_name(name: str) -> bool:
    parts = name.split(".")
    return name.isascii() and all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)


def _read_project(root: Path) -> Project:
    text = read_text(root / "pyproject.toml", "pyproject.toml")
    try:
        tools = tomllib.loads(text).get("tool")
    except (ValueError, RecursionError) as error:
        place = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
        at = Position("pyproject.toml", *map(int, place.groups() if place else (text.count("\n") + 1, 1)))
        cause, advice = str(error).partition(" (at ")[0], advice_for(text, at, _TOML_ADVICE)
        raise invalid(at, f"not valid TOML: {cause}" + (f"; {advice}" if advice else "")) from None
    settings = tools.get("specnn") if isinstance(tools, dict) else None
    if not isinstance(settings, dict) or "package" not in settings:
        raise invalid(Position("pyproject.toml"), 'add a [tool.specnn] table with package = "your_package"')
    # A project that only lists built-in modules for torch needs no specs of its own.
    defaults = {
        key: path for key, path in _FOLDERS.items() if key != "specs" or "torch_modules" not in settings
    }
    problems = [
        Problem(_position(text, key), message)
        for key, value in {**defaults, **settings}.items()
        if (message := _list_fault(settings, key) if key in _LISTS else _fault(root, key, value))
    ]
    if problems:
        raise InvalidInput(*problems)
    folders = {key: _folder(root, settings.get(key, default)) for key, default in _FOLDERS.items()}
    templates = root / settings["templates"] if "templates" in settings else installed_folder("templates")
    return Project(
        root=root,
        package=settings["package"],
        templates=templates,
        operators=settings.get("operators"),
        functions=settings.get("functions"),
        cpp_namespace=settings.get("cpp_namespace"),
        targets=tuple(settings.get("targets", ())),
        torch_modules=tuple(settings["torch_modules"]) if "torch_modules" in settings else None,
        tensor_package=root / settings["tensor_package"] if "tensor_package" in settings else None,
        **folders,
    )


def _folder(root: Path, setting: str) -> Path:
    return Path(os.path.normpath(root / setting))


def _fault(root: Path, key: str, value: object) -> str | None:
    if key not in (*_FOLDERS, *_PACKAGES, *_PRIVATE):
        return unknown("setting", key, (*_FOLDERS, *_PACKAGES, *_LISTS))
    # In double quotes, TOML has already turned a backslash and a letter into a control character.
    if key in _FOLDERS and isinstance(value, str) and "\\" in repr(value):
        return f"{key} is {value!r}; {_SLASHES}"
    if not isinstance(value, str) or not value.isprintable():
        return f"{key} must be one line of text, got {value!r}"
    if key in _PACKAGES and not is_dotted_name(value):
        return f"{key} must be the name of a Python package, such as my_layers, got {value!r}"
    if key == "specs" and not _folder(root, value).is_dir():
        return f"the folder of specs {value!r} does not exist; create it, or set specs to another"
    if key in ("output", "reference") and not Path(os.path.realpath(_folder(root, value))).is_relative_to(
        root
    ):
        return f"{key} must be a folder inside the project, got {value!r}"
    return None


def _list_fault(settings: dict[str, object], key: str) -> str | None:
    names, targets = settings[key], settings.get("targets")
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        return f"{key} must be a list of names, got {names!r}"
    if key == "targets":
        return next((unknown("target", name, _TARGETS) for name in names if name not in _TARGETS), None)
    return None if isinstance(targets, list) and "torch" in targets else f'{key} needs targets = ["torch"]'


def _position(text: str, key: str) -> Position:
    start = max(text.find("[tool.specnn]"), 0)
    match = re.compile(rf"^\s*?{re.escape(key)}\s*=", re.MULTILINE).search(text, start)
    return Position("pyproject.toml", text.count("\n", 0, match.end() if match else start) + 1)


def installed_folder(name: str) -> Path:
    """A wheel holds `specs` and `templates` inside this package; a checkout, beside `generator/`."""
    here = Path(__file__).parent
    return here / name if (here / name).is_dir() else here.parents[1] / name
