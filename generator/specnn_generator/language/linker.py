"""Resolves `F.x`, `nn.x`, `specnn.x`, `operators.x.y` and `functions.x.y`, without importing anything."""

import ast
import importlib.util
from functools import cache
from pathlib import Path

from specnn_generator.language.definitions import SourceFile, source_files
from specnn_generator.problems import unknown
from specnn_generator.project import Project

BUILT_IN = "specnn"
_NAMESPACES = {"F": ".nn.functional", "nn": ".nn", "specnn": ""}
_PACKAGES = ("operators", "functions")
ROOTS = (*_NAMESPACES, *_PACKAGES)


class Unresolved(Exception):
    pass


class Linker:
    def __init__(self, project: Project, names: dict[str, set[str]], *, complete: bool) -> None:
        """`names` holds what each namespace exports. It is not `complete` if a spec could not be read."""
        self.complete = complete
        self.project = project
        self.names = names
        self._files: dict[str, dict[str, Path] | None] = {}
        self._sources: dict[Path, SourceFile] = {}

    def resolve(self, path: list[str]) -> str:
        """Translate a dotted name that starts with one of `ROOTS`."""
        root, *rest = path
        if root in _PACKAGES:
            if getattr(self.project, root) is None:
                raise Unresolved(f'the project has no {root}; add {root} = "your.package" to [tool.specnn]')
            if len(rest) < 2:
                raise Unresolved(f"expected a file and a name in it, such as {root}.pooling.average")
            self._require_defined(getattr(self.project, root), rest[0], rest[1])
            return ".".join([f"{rest[0]}_{root}", *rest[1:]])
        if not rest:
            raise Unresolved(f"{root} is a namespace; name something in it")
        own = self.project.package + _NAMESPACES[root]
        own_names = self.names.get(own, set()) if root != "specnn" else set()
        if self.project.package != BUILT_IN and rest[0] in own_names and f"{own}.{rest[0]}" not in self.names:
            return ".".join([own, *rest])
        namespace = BUILT_IN + _NAMESPACES[root]
        for name in rest:
            known = self._built_in(namespace)
            if known is None:  # Past the namespaces, these are an object's attributes.
                break
            if name not in known and self.complete:
                raise Unresolved(unknown(f"name in {namespace}", name, known | own_names))
            namespace += f".{name}"
        return ".".join(path)

    def _require_defined(self, package: str, file: str, name: str) -> None:
        files = self._files_in(package)
        if files is None:
            raise Unresolved(f"the package {package} was not found; install it, or correct [tool.specnn]")
        if file not in files:
            raise Unresolved(unknown(f"file in {package}", file, files))
        if fault := self._source(files[file], f"{package}.{file}").lacks(name):
            raise Unresolved(fault)

    def export_fault(self, module: str, name: str) -> str | None:
        """What is wrong with exporting `name`, if `module` is hand-written in this project."""
        package, _, file = module.rpartition(".")
        if not package or f"{module}.".startswith(f"{self.project.package}."):
            return None
        path = (self._files_in(package) or {}).get(file)
        inside = path is not None and path.is_relative_to(self.project.root)
        return self._source(path, module).lacks(name) if path and inside else None

    def _files_in(self, package: str) -> dict[str, Path] | None:
        if package not in self._files:
            self._files[package] = source_files(self.project.root, package)
        return self._files[package]

    def _source(self, path: Path, module: str) -> SourceFile:
        if path not in self._sources:
            self._sources[path] = SourceFile(path, module)
        return self._sources[path]

    def _built_in(self, namespace: str) -> set[str] | None:
        return self.names.get(namespace) if self.project.package == BUILT_IN else _installed(namespace)


@cache
def _installed(namespace: str) -> set[str] | None:
    """Read `__all__` from the source of one of specnn's namespaces."""
    found = importlib.util.find_spec(BUILT_IN)
    if found is None or found.origin is None:
        raise Unresolved("the specnn package is not installed; install it to use its modules")
    base = Path(found.origin).parent.joinpath(*namespace.split(".")[1:])
    for path in (base / "__init__.py", base.with_suffix(".py")):
        if path.is_file():
            for node in ast.parse(path.read_bytes()).body:
                if isinstance(node, ast.AnnAssign) and node.value and ast.unparse(node.target) == "__all__":
                    return set(ast.literal_eval(node.value))
    return None
