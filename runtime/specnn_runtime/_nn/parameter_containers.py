"""Modules that hold parameters. A plain tensor put in one becomes a parameter."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator, KeysView, Mapping
from typing import Any, Self

from specnn_runtime._nn.containers import pairs, position
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Parameter, Tensor

_Entries = Mapping[str, Any] | Iterable[tuple[str, Any]]


def _as_member(value: Any) -> Any:
    return Parameter(value) if isinstance(value, Tensor) and not isinstance(value, Parameter) else value


def _listing(entries: Iterable[tuple[object, Any]]) -> str:
    return "\n".join(
        f"  ({key}): Parameter containing: [{value.dtype} of size {'x'.join(map(str, value.shape))}]"
        if isinstance(value, Tensor)
        else f"  ({key}): Object of type: {type(value).__name__}"
        for key, value in entries
    )


class ParameterList(Module):
    """A list whose tensors are registered as parameters."""

    __module__ = "specnn.nn"
    _libtorch_name = "torch::nn::ParameterListImpl"

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return self.__dict__[str(position(self, index))]

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, str(position(self, index)), _as_member(value))

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self.__dict__[str(number)] for number in range(self._size))

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def append(self, value: Any) -> Self:
        """Add a value at the end."""
        setattr(self, str(self._size), _as_member(value))
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add values at the end."""
        if not isinstance(values, Iterable) or isinstance(values, Tensor):
            raise TypeError(f"ParameterList: expected an iterable of tensors, got {type_name(values)}")
        for value in list(values):
            self.append(value)
        return self

    def extra_repr(self) -> str:
        return _listing(enumerate(self))


class ParameterDict(Module):
    """A dictionary whose tensors are registered as parameters.

    As in torch, the entries of a plain `dict` are added in sorted order, and any others as they come.
    """

    __module__ = "specnn.nn"
    _libtorch_name = "torch::nn::ParameterDictImpl"

    def __init__(self, parameters: _Entries | None = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __getitem__(self, key: str) -> Any:
        if key not in self._keys:
            raise AttributeError(f"ParameterDict has no entry {key!r}")
        return self.__dict__[key]

    def __setitem__(self, key: str, value: Any) -> None:
        if not isinstance(key, str):
            raise TypeError(f"ParameterDict: a key must be a str, got {type_name(key)}")
        setattr(self, key, _as_member(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def __or__(self, other: _Entries) -> "ParameterDict":
        return self.copy().__ior__(other)

    def __ror__(self, other: _Entries) -> "ParameterDict":
        return ParameterDict(other).__ior__(self.items())

    def __ior__(self, other: _Entries) -> Self:
        self.update(other)
        return self

    def keys(self) -> KeysView[str]:
        return self._keys.keys()

    def values(self) -> Iterator[Any]:
        return (self[key] for key in self._keys)

    def items(self) -> Iterator[tuple[str, Any]]:
        return ((key, self[key]) for key in self._keys)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def setdefault(self, key: str, default: Any = None) -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    def pop(self, key: str) -> Any:
        value = self[key]
        del self[key]
        return value

    def popitem(self) -> tuple[str, Any]:
        if not self._keys:
            raise KeyError("ParameterDict.popitem: there are no entries")
        key = next(reversed(self))
        return key, self.pop(key)

    def clear(self) -> None:
        for key in list(self):
            del self[key]

    def copy(self) -> "ParameterDict":
        return ParameterDict(self.items())

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> "ParameterDict":
        return ParameterDict((key, default) for key in keys)

    def update(self, parameters: _Entries) -> None:
        entries = pairs(self, parameters)
        if isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict):
            entries.sort(key=lambda entry: entry[0])
        for key, value in entries:
            self[key] = value

    def extra_repr(self) -> str:
        return _listing(self.items())
