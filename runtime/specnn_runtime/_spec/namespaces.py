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
    namespace: str, origins: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a module's `__getattr__` and `__dir__`. An origin is `module` or `module:name`."""
    members = vars(sys.modules[namespace])

    def find(name: str) -> Any:
        if name not in origins:
            raise AttributeError(f"module {namespace!r} has no attribute {name!r}")
        source, _, original = origins[name].partition(":")
        value = importlib.import_module(source)
        if original:
            value = getattr(value, original)
            if getattr(value, "__name__", None) == name:
                publish(namespace, value)
        members[name] = value
        return value

    return find, lambda: sorted({*members, *origins})
