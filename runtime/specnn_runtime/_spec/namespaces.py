"""What generated namespaces use to give public names to private definitions."""

import importlib
import sys
import types
from collections.abc import Callable
from typing import Any


def publish(namespace: str, *definitions: object) -> None:
    """Make classes and functions pickle, and show in `help`, as members of `namespace`."""
    for definition in definitions:
        if isinstance(definition, type | types.FunctionType) and "._" in definition.__module__:
            definition.__module__ = namespace


def lazy_names(
    namespace: str, sources: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a module's `__getattr__` and `__dir__`.

    `sources` lists `name` or `name as alias` under each module. Those under `namespace` are its submodules.
    """
    members = vars(sys.modules[namespace])
    origins = {
        entry.rpartition(" ")[2]: (source, entry.partition(" ")[0])
        for source, entries in sources.items()
        for entry in entries
    }

    def find(name: str) -> Any:
        if name not in origins:
            raise AttributeError(f"module {namespace!r} has no attribute {name!r}")
        source, original = origins[name]
        if source == namespace:
            return importlib.import_module(f"{namespace}.{name}")
        members[name] = value = getattr(importlib.import_module(source), original)
        if getattr(value, "__name__", None) == name:
            publish(namespace, value)
        return value

    return find, lambda: sorted({*members, *origins})
