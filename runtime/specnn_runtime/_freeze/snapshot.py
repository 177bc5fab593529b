"""The weights as they were at `freeze`: a copy of the model, and a watch on what the copy leaves out."""

import copy
import weakref
from collections.abc import Iterable
from functools import partial
from types import BuiltinMethodType, CellType, FunctionType, MethodType
from typing import Any, NamedTuple

from specnn_runtime._freeze.formats import compact_arrays, without_gradients
from specnn_runtime._freeze.memory import MemoryMap, checksum
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Tensor


def private_copy(model: Module, format: str | None = None) -> Module:
    """Return a deep copy, whose hooks and other closures refer to the copy instead of the model.

    With a `format`, the weights that it suits are rounded to it instead of being copied.
    """
    copies: dict[int, Any] = compact_arrays(model, format) if format else {}
    twin = copy.deepcopy(model, copies)
    without_gradients(twin)
    originals = copies.pop(id(copies))  # Held, so that no other object takes one's id.
    relinker = _Relinker(copies)
    for part in [copies[id(original)] for original in originals]:
        for holder in (part, part._stored if isinstance(part, Tensor) else getattr(part, "__dict__", None)):
            if isinstance(holder, dict | list):
                for key, item in [*(holder.items() if isinstance(holder, dict) else enumerate(holder))]:
                    if (relinked := relinker.relinked(item)) is not item:
                        holder[key] = relinked
    return twin


class _Relinker:
    """Finishes what `deepcopy` leaves undone, since it takes functions for immutable."""

    def __init__(self, copies: dict[int, Any]) -> None:
        self._copies = copies
        self._seen: list[Any] = []

    def relinked(self, value: Any) -> Any:
        """Return `value` itself, unless it is or holds a part of the original model."""
        if id(value) not in self._copies and (callable(value) or isinstance(value, tuple | CellType)):
            self._seen.append(value)
            self._copies[id(value)] = value  # A function may refer to itself.
            self._copies[id(value)] = self._rebuilt(value)
        return self._copies.get(id(value), value)

    def _rebuilt(self, value: Any) -> Any:
        parts = _parts(value)
        relinked = [self.relinked(part) for part in parts]
        return value if all(a is b for a, b in zip(parts, relinked, strict=True)) else _like(value, relinked)


def _parts(value: Any) -> tuple[Any, ...]:
    match value:
        case FunctionType():
            return value.__closure__, value.__defaults__, *(value.__kwdefaults__ or {}).values()
        case MethodType():
            return value.__func__, value.__self__
        case BuiltinMethodType():
            return (value.__self__,)
        case partial():
            return value.func, value.args, *value.keywords.values()
        case CellType() if value != CellType():
            return (value.cell_contents,)
        case tuple():
            return value
    return ()


def _like(value: Any, parts: list[Any]) -> Any:
    """The inverse of `_parts`."""
    match value:
        case FunctionType():
            closure, defaults, *keywords = parts
            function = FunctionType(value.__code__, value.__globals__, value.__name__, defaults, closure)
            function.__kwdefaults__ = dict(zip(value.__kwdefaults__ or {}, keywords, strict=True)) or None
            vars(function).update(vars(value))
            return function
        case BuiltinMethodType():
            return getattr(parts[0], value.__name__)
        case partial():
            function, args, *keywords = parts
            return partial(function, *args, **dict(zip(value.keywords, keywords, strict=True)))
        case tuple():
            return tuple.__new__(type(value), parts)
    return type(value)(*parts)


class Sighting(NamedTuple):
    """Where a trace used some memory, and the Parameter that lay in it, if one did."""

    place: str
    parameter: weakref.ref[Any] | None


class OuterWeights:
    """Memory that a model reads but that was not copied with it, such as a global tensor's.

    Each plan copies what it reads of that, so all plans agree only for as long as it does not change.
    """

    def __init__(self) -> None:
        self._checksums: MemoryMap[tuple[int, str]] = MemoryMap()
        self._parameters: dict[int, tuple[weakref.ref[Any], MemoryMap[bool], str]] = {}

    def watch(self, sightings: Iterable[tuple[Array, Sighting]]) -> None:
        # What the model itself has just changed or dropped is no change from outside.
        self._parameters = {key: entry for key, entry in self._parameters.items() if entry[0]() is not None}
        for owner, (_, place) in self._checksums.items():
            self._checksums[owner] = (checksum(owner), place)
        for owner, (place, parameter) in sightings:
            if self._checksums.get(owner) is None:
                self._checksums[owner] = (checksum(owner), place)
            if parameter and (tensor := parameter()) is not None:
                home: MemoryMap[bool] = MemoryMap()
                home[owner] = True
                self._parameters[id(tensor)] = (parameter, home, place)

    def changed_places(self) -> list[str]:
        """Return where the model reads what has changed."""
        places = [place for owner, (before, place) in self._checksums.items() if checksum(owner) != before]
        for parameter, home, place in self._parameters.values():
            if (tensor := parameter()) is None or not home.get(tensor._array):
                places.append(place)
        return places

    def require_unchanged(self) -> None:
        if places := self.changed_places():
            raise RuntimeError(
                f"freeze: {places[0]} reads a tensor that is no part of the model and has changed since the "
                "first plan was made; freeze the model again, or pass the tensor as an argument"
            )
