"""What generated namespaces use to give public names to private definitions."""

import inspect
import sys
import types
from collections.abc import Callable, Collection
from typing import Any

from specnn_runtime._native.locks import import_late
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor.functions.outputs import accepting_out
from specnn_runtime._tensor.overriding import overridable


class _PublicName(str):
    """A class's `__module__`. It reads and pickles as a namespace, and looks up the defining module.

    `inspect` finds a class's source only through `sys.modules[cls.__module__]`, while pickles must hold
    the public name, which outlives any move of the file.
    """

    home: str

    def __hash__(self) -> int:
        return hash(self.home)

    def __eq__(self, other: object) -> bool:
        return other in (str(self), self.home)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def publish(namespace: str, *definitions: object) -> None:
    """Make classes and functions pickle, and show in `help`, as members of `namespace`.

    A property becomes a setting of the namespace, so that reading and assigning it reach the runtime.
    """
    if any(isinstance(definition, property) for definition in definitions):
        module = sys.modules[namespace]
        settings = {name: value for name, value in vars(module).items() if isinstance(value, property)}
        module.__class__ = type("module", (types.ModuleType,), settings)
    for definition in definitions:
        overridable(definition)
        if isinstance(definition, types.FunctionType) and "._" in definition.__module__:
            definition.__module__ = namespace
        elif isinstance(definition, type) and "._" in definition.__module__:
            _rename(definition, namespace, definition.__module__)
        elif isinstance(definition, type) and issubclass(definition, Module):
            # A hand-written module may have named its namespace itself; its methods know their file.
            methods = [method for method in vars(definition).values() if inspect.isfunction(method)]
            if methods and type(definition.__module__) is str and "._" in methods[0].__module__:
                _rename(definition, definition.__module__, methods[0].__module__)


def _rename(definition: Any, namespace: str, home: str) -> None:
    name = _PublicName(namespace)
    name.home = home
    line = vars(definition).get("__firstlineno__")
    found = getattr(sys.modules.get(home), definition.__qualname__, None) is definition
    definition.__module__ = name if found else namespace
    if found and line:  # Python 3.13 and later forget it when `__module__` is set.
        definition.__firstlineno__ = line


def lazy_names(
    namespace: str, sources: dict[str, list[str]], takes_out: Collection[str] = ()
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a module's `__getattr__` and `__dir__`.

    `sources` lists `name` or `name as alias` under each module. Those under `namespace` are its submodules.
    The functions in `takes_out` get the keyword `out`.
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
            return import_late(f"{namespace}.{name}")
        value = getattr(import_late(source), original)
        members[name] = value = accepting_out(value, namespace, name) if name in takes_out else value
        overridable(value)
        if getattr(value, "__name__", None) == name:
            publish(namespace, value)
        return value

    return find, lambda: sorted({*members, *origins})
