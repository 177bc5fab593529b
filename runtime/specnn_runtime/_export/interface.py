"""A model as a library shows it: a row of named tensors in, and a row out."""

import inspect
import keyword
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.structure import is_open
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copied
from specnn_runtime._tensor import Tensor, as_operand

# A dtype's code in the C interface is its place here.
DTYPES = [
    np.dtype(name)
    for name in ("float32", "float64", "float16", "int64", "int32", "int16", "int8", "uint8", "bool")
]


class Status(NamedTuple):
    name: str
    meaning: str
    exception: type[Exception]


# Their codes count from 1.
STATUSES = [
    Status(
        "BAD_ARGUMENT", "A pointer is null or misaligned, or the thread count is out of range.", ValueError
    ),
    Status("BAD_SHAPE", "No plan has these shapes and dtypes.", ValueError),
    Status("BAD_INDEX", "An index, such as a token id, is out of bounds.", IndexError),
    Status("NOT_FINITE", "A NaN or an infinity reached a kernel that would spread it.", FloatingPointError),
    Status("NO_WEIGHTS", "The weights file cannot be opened or mapped.", OSError),
    Status("BAD_WEIGHTS", "The weights file is cut short, or belongs to another library.", OSError),
    Status("BAD_PROCESSOR", "This processor lacks instructions that the library uses.", RuntimeError),
    Status("NO_MEMORY", "There is not enough memory.", MemoryError),
    Status(
        "KERNEL_FAILED", "A kernel raised an exception, or could not get its scratch memory.", RuntimeError
    ),
]


class Port(NamedTuple):
    """One of a plan's inputs or outputs."""

    name: str
    shape: Shape
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def layout(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class _Gap:
    """Where an example had a tensor."""


class Example:
    """One set of arguments, with its tensors taken out."""

    def __init__(self, model: Module, given: Any) -> None:
        if not isinstance(given, tuple | Mapping):
            raise TypeError(
                "export_library: expected each example to be a tuple of arguments or a dict of keyword "
                f"arguments, as in [(x1,), (x8,)]; got {type(given).__name__}"
            )
        self.names: list[str] = []
        self.arrays: list[Array] = []
        args, keywords = (given, {}) if isinstance(given, tuple) else ((), given)
        named = zip(_parameter_names(model, len(args)), args, strict=True)
        self.args = [self._emptied(name, value) for name, value in named]
        self.keywords = {name: self._emptied(name, value) for name, value in keywords.items()}

    def _emptied(self, name: str, value: Any) -> Any:
        if isinstance(value, Tensor | np.ndarray):
            self.names.append(name)
            self.arrays.append(copied(as_operand(value)._read_out("export_library")))
            return _Gap
        if isinstance(value, tuple | list | Mapping):
            return _like(value, [self._emptied(f"{name}.{key}", member) for key, member in _members(value)])
        if any(_tensors_in(name, value, ())):
            raise TypeError(
                f"export_library: expected tensors alone or in tuples, lists and dicts; {name} has them in "
                f"a {type(value).__name__}"
            )
        return value


class Exported(Module):
    """A model that takes the number of an example and its tensors, and returns pairs of name and tensor."""

    def __init__(self, model: Module, examples: Sequence[Example]) -> None:
        super().__init__()
        self.model, self.training = model, False
        self.calls = [(example.args, example.keywords) for example in examples]

    def forward(self, example: int, *tensors: Tensor) -> Any:
        args, keywords = _filled(self.calls[example], iter(tensors))
        result = self.model(*args, **keywords)
        is_unnamed = isinstance(result, Tensor | tuple | list) and not hasattr(result, "_fields")
        # A tensor that is returned twice is two outputs.
        return [(name, tensor.detach()) for name, tensor in _tensors_in("output" * is_unnamed, result, ())]


def _parameter_names(model: Module, count: int) -> list[str]:
    parameters = [*inspect.signature(type(model).forward).parameters.values()][1:]
    named = [parameter.name for parameter in parameters if parameter.kind < parameter.VAR_POSITIONAL]
    return [named[place] if place < len(named) else f"input.{place}" for place in range(count)]


def _members(value: Any) -> list[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return [*value.items()]
    if isinstance(value, tuple | list):
        return [*zip(getattr(value, "_fields", range(len(value))), value, strict=True)]
    if is_dataclass(value) and not isinstance(value, type):
        return [(name, getattr(value, name)) for name in value.__dataclass_fields__]
    return [*vars(value).items()] if is_open(value) and not isinstance(value, Module) else []


def _like(container: Any, members: list[Any]) -> Any:
    if isinstance(container, Mapping):
        return dict(zip(container, members, strict=True))
    return tuple.__new__(type(container), members) if isinstance(container, tuple) else members


def _filled(value: Any, tensors: Iterator[Tensor]) -> Any:
    if isinstance(value, tuple | list | dict):
        return _like(value, [_filled(member, tensors) for _, member in _members(value)])
    return next(tensors) if value is _Gap else value


def _tensors_in(name: str, value: Any, holders: tuple[int, ...]) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor | np.ndarray):
        yield name or "output", as_operand(value)
    elif id(value) not in holders:
        for key, member in _members(value):
            yield from _tensors_in(f"{name}.{key}" if name else str(key), member, (*holders, id(value)))


def identifiers(names: Sequence[str], stem: str) -> list[str]:
    """Return distinct Python names that are like these. One that cannot be had is the stem and a number."""
    chosen: list[str] = []
    for place, name in enumerate(names):
        word = name.replace(".", "_")
        if not re.fullmatch(r"[A-Za-z]\w*", word, re.ASCII) or keyword.iskeyword(word) or word == "self":
            word = f"{stem}_{place}"
        while word in chosen:
            word += "_"
        chosen.append(word)
    return chosen
