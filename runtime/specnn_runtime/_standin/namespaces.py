"""The modules called `torch` and `torch.*`, made from the table that `specs/torch` generates."""

import contextlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from specnn_runtime._native.locks import import_late
from specnn_runtime._standin.extensions import refuse_extensions_of_torch
from specnn_runtime._standin.placeholders import placeholder
from specnn_runtime._tensor import naming
from specnn_runtime._tensor.numpy_protocols import answer_with_tensors


@dataclass(frozen=True)
class Contents:
    """What one module holds. Its own names come first, and then all those of the module that it mirrors."""

    mirrors: str | None = None
    # For each name: the module that defines it, and its name there.
    exports: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)
    placeholders: tuple[str, ...] = ()


_table: dict[str, Contents] = {}
_own_members = vars(ModuleType)["__dict__"].__get__


class _Namespace(ModuleType):
    """A module that finds each name on first use."""

    def __getattr__(self, name: str) -> Any:
        contents, dotted = _table[self.__name__], f"{self.__name__}.{name}"
        if dotted in _table:
            return import_late(dotted)
        if name in contents.exports:
            source, original = contents.exports[name]
            value = getattr(import_late(source), original)
        elif name in contents.values:
            value = contents.values[name]
        elif name in contents.placeholders:
            value = placeholder(self.__name__, name)
        elif name == "__all__":
            return [name for name in _names(self) if not name.startswith("_")]
        elif (mirror := _mirror_with(self, name)) is None:
            raise AttributeError(
                f"module {self.__name__!r} has no attribute {name!r} (specnn is standing in for torch)"
            )
        elif hasattr(type(mirror), name):  # A setting, which may change.
            return getattr(mirror, name)
        else:
            value = getattr(mirror, name)
        return _own_members(self).setdefault(name, value)

    def __setattr__(self, name: str, value: Any) -> None:
        """Programs replace `torch.nn.init.uniform_` and the like, and expect the layers to notice."""
        contents = _table[self.__name__]
        if name not in contents.exports and f"{self.__name__}.{name}" not in _table:
            mirror = _mirror_with(self, name)
            if mirror is not None and mirror.__name__.partition(".")[0] == "specnn":
                setattr(mirror, name, value)
                if hasattr(type(mirror), name):
                    return
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return sorted({*_own_members(self), *_names(self)})

    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """Programs look classes up by name, as in `torch.optim.__dict__[name]`."""
        for name in _names(self):
            if f"{self.__name__}.{name}" not in _table:
                with contextlib.suppress(ImportError):  # It needs an extra.
                    getattr(self, name)
        return _own_members(self)


def _mirror_with(module: ModuleType, name: str) -> ModuleType | None:
    source = _table[module.__name__].mirrors
    if source is None or name.startswith("__"):
        return None
    mirror = import_late(source)
    return mirror if hasattr(mirror, name) else None


def _names(module: ModuleType) -> list[str]:
    contents = _table[module.__name__]
    mirrored = import_late(contents.mirrors).__all__ if contents.mirrors else ()
    parts = (name.rpartition(".") for name in _table)
    children = [child for parent, _, child in parts if parent == module.__name__]
    return sorted({*mirrored, *children, *contents.exports, *contents.values, *contents.placeholders})


class _Importer:
    """The finder and loader of torch's submodules."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        loader: Any = self
        is_submodule = name in _table and name != "torch"
        return ModuleSpec(name, loader, origin="specnn", is_package=True) if is_submodule else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Namespace(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """Its names are found on first use."""


def install(table: Mapping[str, Contents]) -> None:
    """Fill the module `torch`, which is being imported, and make its submodules importable."""
    if not _table:
        _table.update(table)
        sys.meta_path.insert(0, _Importer())
        refuse_extensions_of_torch()
        answer_with_tensors()
        naming.library = "torch"
    torch = sys.modules["torch"]
    _own_members(torch)["torch"] = torch  # As in torch, where packages get away with `torch.torch.Tensor`.
    torch.__class__ = _Namespace
