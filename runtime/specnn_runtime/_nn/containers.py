"""Modules that hold other modules."""

import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import groupby
from typing import Any, Self, overload

import numpy as np

from specnn_runtime._nn.module import Module
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import as_operand


def position(container: Any, index: Any) -> int:
    """Return a list index counted from the start, or raise IndexError."""
    count, index = len(container), operator.index(index)
    if not -count <= index < count:
        raise IndexError(f"{type(container).__name__}: index {index} is out of range for {count} items")
    return index % count


def pairs(container: object, entries: Any) -> list[tuple[str, Any]]:
    """Return the items of what a dictionary's `update` takes."""
    where = f"{type(container).__name__}.update"
    if not isinstance(entries, Iterable):
        raise TypeError(f"{where}: expected a mapping or (key, value) pairs, got {type_name(entries)}")
    found = list(entries.items() if hasattr(entries, "items") else entries)
    for number, pair in enumerate(found):
        if not isinstance(pair, Iterable):
            raise TypeError(f"{where}: item {number} must be a (key, value) pair, got {type_name(pair)}")
        if len(tuple(pair)) != 2:
            raise ValueError(f"{where}: item {number} must be a (key, value) pair, got {pair!r}")
    return found


class _ModuleSequence(Module):
    """What `Sequential` and `ModuleList` share: children that are reached by position."""

    def __len__(self) -> int:
        return len(self._module_names)

    def __iter__(self) -> Iterator[Any]:
        return map(self.__dict__.__getitem__, self._module_names)

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        kept = list(self)
        del kept[index if isinstance(index, slice) else position(self, index)]
        self._renumber(kept)

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        number = len(self)
        while str(number) in self._module_names:  # A slice keeps its names, so the next may be taken.
            number += 1
        self.add_module(str(number), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add modules at the end."""
        if not isinstance(modules, Iterable):
            raise TypeError(f"{type(self).__name__}: expected an iterable, got {type_name(modules)}")
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before `index`, and number the children afresh."""
        self._check_value("submodule", str(index), module, Module)
        modules = list(self)
        modules.insert(index if index == len(self) else position(self, index), module)
        self._renumber(modules)
        return self

    def pop(self, key: int | slice) -> Any:
        """Remove and return the module, or the slice, at `key`."""
        removed = self[key]
        del self[key]
        return removed

    @overload
    def __getitem__(self, index: slice) -> Self: ...
    @overload
    def __getitem__(self, index: int) -> Any: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self._slice(index) if isinstance(index, slice) else self.__dict__[self._name_at(index)]

    def _slice(self, index: slice) -> Self:
        raise NotImplementedError

    def _name_at(self, index: int) -> str:
        return list(self._module_names)[position(self, index)]

    def _renumber(self, modules: list[Module]) -> None:
        self._modules = {str(number): module for number, module in enumerate(modules)}


class Sequential(_ModuleSequence):
    """Calls its children in order, each on the output of the last.

    Takes the modules as arguments, or one `OrderedDict` that names them.
    """

    __module__ = "specnn.nn"
    _libtorch_name = "torch::nn::SequentialImpl"

    def __init__(self, *args: Module | OrderedDict[str, Module]) -> None:
        super().__init__()
        named: Any = (
            args[0].items() if len(args) == 1 and isinstance(args[0], OrderedDict) else enumerate(args)
        )
        for name, module in named:
            self.add_module(str(name), module)

    def forward(self, input: Any) -> Any:
        attributes = self.__dict__
        for name in self._module_names:
            input = attributes[name](input)
        return (
            as_operand(input, "Sequential: input")
            if type(input) is np.ndarray and not self._module_names
            else input
        )

    def __add__(self, other: "Sequential") -> "Sequential":
        if not isinstance(other, Sequential):
            raise ValueError(f"Sequential: can only add another Sequential, got {type_name(other)}")
        return Sequential(*self, *other)

    def __mul__(self, times: int) -> "Sequential":
        if operator.index(times) <= 0:
            raise ValueError(f"Sequential: can only be repeated a positive number of times, got {times}")
        return Sequential(*list(self) * times)

    __rmul__ = __mul__

    def __imul__(self, times: int) -> Self:
        return self.extend(list(self * times)[len(self) :])

    def _slice(self, index: slice) -> Self:
        return type(self)(OrderedDict(list(self._modules.items())[index]))


class ModuleList(_ModuleSequence):
    """A list whose modules are registered as children."""

    __module__ = "specnn.nn"
    _libtorch_name = "torch::nn::ModuleListImpl"

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def __add__(self, other: Iterable[Module]) -> "ModuleList":
        return ModuleList([*self, *other])

    def _slice(self, index: slice) -> Self:
        return type(self)(list(self)[index])

    def _name_at(self, index: int) -> str:
        return str(position(self, index))

    def _repr_children(self) -> list[str]:
        lines, start = [], 0
        for text, run in groupby(map(repr, self)):
            count = len(list(run))
            lines.append(
                f"({start}): {text}" if count == 1 else f"({start}-{start + count - 1}): {count} x {text}"
            )
            start += count
        return lines


class ModuleDict(Module):
    """A dictionary whose modules are registered as children, in the order they were added."""

    __module__ = "specnn.nn"
    _libtorch_name = "torch::nn::ModuleDictImpl"

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def __len__(self) -> int:
        return len(self._module_names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._module_names)

    def __contains__(self, key: str) -> bool:
        return key in self._module_names

    def keys(self) -> KeysView[str]:
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        return self._modules.items()

    def clear(self) -> None:
        self._modules.clear()

    def pop(self, key: str) -> Any:
        return self._modules.pop(key)

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        for key, module in pairs(self, modules):
            self[key] = module
