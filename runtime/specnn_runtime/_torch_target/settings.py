"""A tree of modules, less its tensors, as text: one constant to `torch.compile`, and whole in an export.

Each module is a line of JSON, parents first, that holds its mode, options and attributes. Where a module has
submodules or is one, `_layout` adds its class and the names of its members.
"""

import functools
import json
import pkgutil
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from specnn_runtime._nn.module import Module

BARE_MODULE = frozenset(vars(Module())) - {"training"}
_IMPORT = "<import>"


def encode_settings(values: Mapping[str, Any]) -> str:
    """One module's line. Raises TypeError for a value that text cannot hold."""
    return json.dumps(values, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    name = f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', '<nameless>')}"
    if "<" in name or pkgutil.resolve_name(name) is not value:
        raise TypeError(f"{value!r} cannot be imported by name")
    return {_IMPORT: name}


@functools.lru_cache(maxsize=1024)
def _decoded(settings: str) -> list[dict[str, Any]]:
    return [_restored(json.loads(line)) for line in settings.split("\n")]


def _restored(value: Any) -> Any:
    if isinstance(value, dict) and _IMPORT in value:
        return pkgutil.resolve_name(value[_IMPORT])
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in value.items()}
    return tuple(map(_restored, value)) if isinstance(value, list) else value


def layout_of(module: Module) -> dict[str, Any]:
    """Its class, and the names of its members by kind."""
    members = {"parameters": module._parameters, "buffers": module._buffers, "children": module._modules}
    absent = [name for table in members.values() for name, value in table.items() if value is None]
    return {"class": type(module), "absent": absent} | {
        kind: [name for name, value in table.items() if value is not None] for kind, table in members.items()
    }


class Rebuilt:
    """specnn's modules around given tensors, to be used once.

    Args:
        state: The parameters and buffers of a module without a layout, by name.
        held: Those of modules with layouts: each one's parameters, then its buffers, parents first.
    """

    def __init__(self, original: type, settings: str, state: Mapping[str, Any], held: Sequence[Any]) -> None:
        self._built: list[tuple[Any, dict[str, Any]]] = []
        self.root = self._build(iter(_decoded(settings)), iter(held), original)
        vars(self.root).update(state)

    def training_buffers(self) -> list[tuple[Any, str]]:
        """The buffers that a pass may update, each as its module and its name."""
        return [
            (module, name) for module, _ in self._built if module.training for name in module._buffer_names
        ]

    def changed_attributes(self) -> Iterator[str]:
        for module, values in self._built:
            yield from (name for name, value in values.items() if vars(module).get(name) is not value)

    def _build(self, lines: Iterator[dict[str, Any]], held: Iterator[Any], original: Any = None) -> Any:
        values = next(lines)
        layout = values.get("_layout", {})
        module = object.__new__(original or layout["class"])
        Module.__init__(module)
        vars(module).update(values)
        self._built.append((module, values))
        if layout:
            vars(module).update(dict.fromkeys(layout["absent"]))
            module._parameters = dict(zip(layout["parameters"], held, strict=False))
            module._buffers = dict(zip(layout["buffers"], held, strict=False))
            module._modules = {name: self._build(lines, held) for name in layout["children"]}
        return module
