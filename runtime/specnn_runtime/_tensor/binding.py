"""Makes functions into methods of Tensor, each when it is first used.

The functions import Tensor, so it knows them only by name: from the generated table in `methods`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._native.locks import import_late
from specnn_runtime._operators.arguments import is_from_torch, type_name
from specnn_runtime._tensor.overriding import overridable

# The numbers that may stand where a tensor is expected.
NUMBERS = (bool, int, float, complex, np.bool_, np.number)


class _Unbound:
    """Stands in for a method, until it is asked for and puts the real one in its own place."""

    __slots__ = ("kind", "name", "original", "owner", "source")

    def __init__(self, owner: type, name: str, kind: str, source: str, original: str) -> None:
        self.owner, self.name, self.kind, self.source, self.original = owner, name, kind, source, original

    def _bind(self) -> Any:
        module = import_late(self.source)
        member = getattr(module, self.original)
        overridable(member)
        if self.kind == "properties":
            member = property(member, getattr(module, f"set_{self.original}", None))
        elif self.kind != "methods":
            member = _operator(member, self.owner, reflected=self.kind == "reflected_operators")
        setattr(self.owner, self.name, member)
        return member

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self._bind().__get__(instance, owner)


class _UnboundProperty(_Unbound):
    __slots__ = ()

    def __set__(self, instance: object, value: object) -> None:
        self._bind().__set__(instance, value)


def _declined(other: object) -> Any:
    # Python would blame "'Tensor' and 'Tensor'", or answer `==` with False.
    if is_from_torch(other) and hasattr(other, "__dlpack__"):
        raise TypeError(
            f"expected a specnn Tensor or a number, got {type_name(other)}; use specnn.from_dlpack"
        )
    return NotImplemented


def _operator(function: Callable[[Any, Any], Any], owner: type, *, reflected: bool) -> Callable[..., Any]:
    operands = (owner, *NUMBERS, np.ndarray)

    def method(self: Any, other: Any) -> Any:
        return function(self, other) if isinstance(other, operands) else _declined(other)

    def reflected_method(self: Any, other: Any) -> Any:
        return function(other, self) if isinstance(other, operands) else _declined(other)

    return reflected_method if reflected else method


def bind(owner: type, kind: str, source: str, entries: list[str]) -> None:
    """Give `owner` the functions of the module `source`. Each entry is `name` or `name as alias`."""
    stand_in = _UnboundProperty if kind == "properties" else _Unbound
    for entry in entries:
        original, _, alias = entry.partition(" as ")
        name = alias or original
        setattr(owner, name, stand_in(owner, name, kind, source, original))
