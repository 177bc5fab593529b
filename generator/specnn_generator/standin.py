"""The namespaces of the `torch` that `specnn.as_torch()` provides: specnn's own, and what manifests add."""

from typing import Any

from specnn_generator.building.namespaces import Namespaces
from specnn_generator.language.linker import BUILT_IN, Linker
from specnn_generator.model import TorchNamespace
from specnn_generator.problems import Problem
from specnn_generator.project import is_dotted_name
from specnn_generator.reading.families import Family, plain


def torch_namespaces(families: list[Family], own: Namespaces, linker: Linker) -> tuple[TorchNamespace, ...]:
    """Return nothing unless a manifest has the key `torch`."""
    declared: dict[str, Any] = {}
    for name, entry in (pair for family in families for pair in family.document.get("torch", {}).items()):
        if own.package != BUILT_IN:
            own.problems.append(Problem(name.at, "only specnn's own specs can add to torch; remove this"))
        elif not is_dotted_name(name) or name.partition(".")[0] != "torch":
            own.problems.append(Problem(name.at, f"expected torch or a namespace inside it, got {name!r}"))
        elif declared.setdefault(str(name), entry) is not entry:
            own.problems.append(Problem(name.at, f"{name} is already described at {declared[name].at}"))
    if not declared:
        return ()
    mirrored = {"torch" + name.removeprefix(BUILT_IN): name for name in own.exports}
    names = {
        name.rsplit(".", depth)[0] for name in (*declared, *mirrored) for depth in range(name.count(".") + 1)
    }
    return tuple(
        _namespace(name, declared.get(name, {}), mirrored.get(name), own, linker) for name in sorted(names)
    )


def _namespace(name: str, entry: Any, twin: str | None, own: Namespaces, linker: Linker) -> TorchNamespace:
    exports = {}
    for export, at in own.entries(entry.get("exports", {}), lazy=True):
        exports[export.name] = export.source, export.original
        if fault := linker.export_fault(export.source, export.original):
            own.problems.append(Problem(at, fault))
    mirrors = plain(entry.get("mirrors", twin))
    # What specnn itself has is never hidden by a value or a placeholder.
    real = own.exports.get(mirrors, {})
    values = {str(key): plain(value) for key, value in entry.get("values", {}).items() if key not in real}
    placeholders = tuple(sorted(str(key) for key in entry.get("placeholders", ()) if key not in real))
    return TorchNamespace(name, mirrors, dict(sorted(exports.items())), values, placeholders)
