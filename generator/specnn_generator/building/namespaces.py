"""Collects what each namespace of the package exports."""

from collections.abc import Iterator
from dataclasses import replace

from specnn_generator.building.methods import TensorMembers
from specnn_generator.language.linker import BUILT_IN
from specnn_generator.model import Export, Namespace
from specnn_generator.problems import Position, Problem, unknown
from specnn_generator.project import is_dotted_name
from specnn_generator.reading.document import Mapping, Text

MODULES = "_modules"  # The subpackage that holds one file for each spec file.


class Namespaces:
    def __init__(self, package: str, problems: list[Problem]) -> None:
        self.package = package
        self.problems = problems
        self.exports: dict[str, dict[str, tuple[Export, Position]]] = {package: {}}
        self.tensor_members = TensorMembers(problems)
        self._open(f"{package}.nn.functional")

    def add(self, namespace: str, export: Export, at: Position) -> None:
        first, first_at = self._open(namespace).setdefault(export.name, (export, at))
        if (first.source, first.original) != (export.source, export.original):
            message = f"{namespace}.{export.name} is already defined at {first_at}; rename one of them"
            self.problems.append(Problem(at, message))

    def add_manifest(self, document: Mapping) -> None:
        for key in ("exports", "lazy_exports"):
            for namespace, sources in document.get(key, {}).items():
                if not self.is_inside(namespace):
                    continue
                for export, at in self.entries(sources, lazy=key == "lazy_exports"):
                    self.add(str(namespace), export, at)
        for kind, sources in document.get("tensor", {}).items():
            if self.package != BUILT_IN:
                message = "only specnn's own specs can add to Tensor; export a function instead"
                self.problems.append(Problem(kind.at, message))
                continue
            for export, at in self.entries(sources, lazy=True):
                self.tensor_members.add("methods" if kind == "functions" else str(kind), export, at)
                if kind == "functions":
                    self.add(self.package, export, at)

    def add_out(self, document: Mapping) -> None:
        """Give `out=` to the functions under `takes_out`, once all are exported."""
        for namespace, names in document.get("takes_out", {}).items():
            exports = self.exports.get(namespace, {})
            for name in names:
                if name in exports:
                    export, at = exports[name]
                    exports[name] = replace(export, lazy=True, takes_out=True), at
                else:
                    self.problems.append(Problem(name.at, unknown(f"name in {namespace}", name, exports)))

    def is_inside(self, namespace: Text) -> bool:
        """Whether a manifest may add to `namespace`. If not, that is noted as a problem."""
        inner = f"{namespace}.".removeprefix(f"{self.package}.")
        if not is_dotted_name(namespace) or inner == f"{namespace}." or "._" in f".{inner}":
            message = f"expected {self.package} or a public namespace inside it, got {namespace!r}"
            self.problems.append(Problem(namespace.at, message))
            return False
        return True

    def names(self) -> dict[str, set[str]]:
        return {name: {*exports, *self._children(name)} for name, exports in self.exports.items()}

    def model(self) -> tuple[Namespace, ...]:
        """An object pickles under its own name, in the outermost namespace that has it."""
        namespaces, homed = [], set()
        for name in sorted(self.exports, key=lambda name: (name.count("."), name)):
            children, exports = self._children(name), []
            for key, (export, at) in sorted(self.exports[name].items()):
                if key in children:
                    self.problems.append(Problem(at, f"{name}.{key} is also a namespace; rename one of them"))
                origin = export.source, export.original
                home = export.name == export.original and origin not in homed
                homed |= {origin} if home else set()
                exports.append(replace(export, home=home))
            namespaces.append(Namespace(name, children, tuple(exports)))
        return tuple(namespaces)

    def entries(self, sources: Mapping, *, lazy: bool) -> Iterator[tuple[Export, Position]]:
        for source, entries in sources.items():
            if not is_dotted_name(source):
                message = f"expected the name of a Python module, got {source!r}"
                self.problems.append(Problem(source.at, message))
                continue
            for entry in entries:
                original, _, alias = entry.partition(" as ")
                name = alias or original
                if "." in entry or not is_dotted_name(f"{original}.{name}"):
                    message = f"expected a name, or 'name as alias', got {entry!r}"
                    self.problems.append(Problem(entry.at, message))
                else:
                    yield Export(name, str(source), original, lazy), entry.at

    def _open(self, namespace: str) -> dict[str, tuple[Export, Position]]:
        if namespace not in self.exports:
            self._open(namespace.rpartition(".")[0])
        return self.exports.setdefault(namespace, {})

    def _children(self, namespace: str) -> tuple[str, ...]:
        parts = (name.rpartition(".") for name in self.exports)
        return tuple(sorted(child for parent, _, child in parts if parent == namespace))
