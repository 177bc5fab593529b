"""Taking the tensors out of nested arguments and results, and putting others in their places.

A description holds all else that a model could tell apart, so that of the arguments is a plan's key. It is
a category, a class, what is particular to the category, the members and the attributes.
"""

import copyreg
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from operator import is_
from types import BuiltinFunctionType, EllipsisType, FunctionType, ModuleType
from typing import Any, NoReturn

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._tensor import Tensor, as_operand
from specnn_runtime._tensor.dtypes import dtype
from specnn_runtime._tensor.functions.inspection import _users_attributes
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.placement import Size, device
from specnn_runtime._tensor.sealing import Withheld
from specnn_runtime._tensor.tensor import OWN_STATE

_PLAIN = (
    type(None),
    int,
    np.bool_,
    str,
    bytes,
    Enum,
    Size,
    dtype,
    device,
    range,
    EllipsisType,
    np.dtype,
    type,
)
_COMMON = frozenset({type(None), bool, int, str, device, dtype})


@dataclass(frozen=True)
class _Literal:
    """A value that is compared by its text too, which tells -0.0 from 0.0 and makes NaN equal NaN."""

    text: str
    value: Any = field(compare=False)


class _Unread(Withheld):
    """Stands for an argument's attribute in a trace. Any use ends that, even if the model catches it."""

    def __init__(self, holder: Any, name: str) -> None:
        self._home = id(holder), name

    def _refuse(self) -> NoReturn:
        error = RuntimeError(
            f"freeze: the attribute {self._home[1]!r} holds an object that a plan cannot carry"
        )
        if state.tracer is not None:
            state.tracer.refusal = state.tracer.refusal or error
        raise error

    __class__ = property(_refuse)


class Flattened:
    """The arrays in some values, and each tensor or mutable object among them.

    Values that are `live` may be any object whose state is in its attributes, and nothing is withheld.
    `known` objects are described by their place alone.
    """

    def __init__(self, *, is_live: bool, is_result: bool = False, known: Sequence[Any] = ()) -> None:
        self.is_live, self._is_result = is_live, is_result
        self.description: Any = None
        self.arrays: list[Array] = []
        self.objects = [*known]
        self._places = {id(value): place for place, value in enumerate(known)}

    @classmethod
    def of_call(cls, args: tuple[Any, ...], keywords: dict[str, Any], *, is_live: bool) -> "Flattened":
        """Arrays among the arguments count as tensors."""
        call = cls(is_live=is_live)
        positional = tuple([call.describe(value) for value in args])
        call.description = positional, tuple([(name, call.describe(v)) for name, v in keywords.items()])
        return call

    def describe(self, value: Any) -> Hashable:
        kind: Any = type(value)
        if kind in _COMMON or (kind is float and value and value == value):
            # The class tells 1 from True and from 1.0.
            return (None, kind, value, (), ())
        if kind is not Tensor and kind is not list:
            if isinstance(value, _PLAIN) or (self.is_live and _is_stateless(value)):
                return (None, value.__class__, value, (), ())
            if isinstance(value, Number) or (kind is slice and _is_plain_slice(value)):
                return (_Literal, kind, _Literal(repr(value), value), (), ())
        if not isinstance(value, tuple):
            place = self._places.setdefault(id(value), len(self.objects))
            if place < len(self.objects):
                return (id, None, place, (), ())
            self.objects.append(value)
        if isinstance(value, Tensor):
            layout = self._layout(value._read_out("calling a frozen model"), value._requires_grad)
            return (
                Tensor,
                kind,
                layout,
                (),
                () if OWN_STATE.issuperset(value._stored) else self._attributes(value),
            )
        if isinstance(value, np.ndarray):
            layout = self._layout(as_operand(value)._array, False)
            if self._is_result:
                return (np.ndarray, kind, None, (), ())
            return (Tensor, Tensor, (*layout, kind) if self.is_live else layout, (), ())
        contents: Hashable = self.describe_contents(value)
        return contents

    def describe_contents(self, value: Any) -> Any:
        category: Any = object
        members: Any = ()
        keys: Any = None
        if isinstance(value, dict):
            keys = tuple([key if type(key) is str else _Literal(_key_text(key), key) for key in value])
            category, members = dict, value.values()
        elif isinstance(value, tuple | list):
            category, members = tuple if isinstance(value, tuple) else list, value
        elif not (is_dataclass(value) or isinstance(value, Tensor) or (self.is_live and is_open(value))):
            raise TypeError(
                "freeze: expected arguments and results to be tensors, numbers, strings or None, alone or in "
                f"tuples, lists, dicts and {'plain objects' if self.is_live else 'dataclasses'}; "
                f"got {type(value).__name__}"
            )
        described = tuple([self.describe(member) for member in members])
        return (
            category,
            type(value),
            keys,
            described,
            () if type(value) is category else self._attributes(value),
        )

    def _layout(self, array: Array, requires_grad: bool) -> tuple[Any, ...]:
        self.arrays.append(array)
        strides = None if array.flags.c_contiguous else array.strides
        return array.shape, array.dtype, strides, requires_grad and not self._is_result

    def _attributes(self, holder: Any) -> Hashable:
        kind: Any
        # A cache has hundreds of plain attributes, and this runs for every token.
        return tuple(
            [
                (name, (None, kind, value, (), ()))
                if (kind := type(value)) in _COMMON
                else (name, self._attribute(holder, name, value))
                for name, value in _state(holder).items()
            ]
        )

    def _attribute(self, holder: Any, name: str, value: Any) -> Hashable:
        """An attribute that cannot be described stops only a program that uses it.

        Among live values, that holds for the arguments' private ones, such as a tokenizer's own records.
        """
        if type(value) is _Unread and value._home == (id(holder), name):
            return (_Unread, None, None, (), ())
        if self.is_live and (self._is_result or not name.startswith("_")):
            return self.describe(value)
        arrays, objects, places = len(self.arrays), len(self.objects), self._places.copy()
        with suppress(TypeError):
            return self.describe(value)
        del self.arrays[arrays:], self.objects[objects:]
        self._places = places
        return (_Unread if self.is_live else Withheld, None, None, (), ())


def is_open(value: Any) -> bool:
    """Whether an object's attributes are all the state that it has."""
    kind = type(value)
    return kind.__new__ is object.__new__ and hasattr(value, "__dict__") and not hasattr(kind, "__del__")


def _is_stateless(value: Any) -> bool:
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType)
    return type(value) is object or (isinstance(value, FunctionType) and not value.__closure__)


def _is_plain_slice(value: slice) -> bool:
    return {type(value.start), type(value.stop), type(value.step)} <= _COMMON


def _key_text(key: Any) -> str:
    return repr(key) if isinstance(key, (*_PLAIN, Number, tuple)) else f"{type(key)} {hash(key)}"


def _state(value: Any) -> dict[str, Any]:
    if isinstance(value, Tensor):
        return _users_attributes(value)
    slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    names = [*slots, "default_factory"] if isinstance(value, defaultdict) else slots
    attributes: dict[str, Any] = getattr(value, "__dict__", {})
    return attributes | {n: getattr(value, n) for n in names if hasattr(value, n)} if names else attributes


def contents_of(value: Any) -> list[Any]:
    """Return all that a tensor or a mutable object holds, without looking inside any of it."""
    members = (
        [*value, *value.values()] if isinstance(value, dict) else value if isinstance(value, list) else ()
    )
    attributes = _state(value)
    return [*members, *attributes, *attributes.values()]


def is_unchanged(value: Any, before: list[Any]) -> bool:
    now = contents_of(value)
    return len(now) == len(before) and all(map(is_, now, before))


def rebuild_call(
    description: Any, arrays: Iterator[Array], built: list[Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    positional, named = description
    args = tuple([rebuild(member, arrays, built) for member in positional])
    return args, {name: rebuild(member, arrays, built) for name, member in named}


def rebuild(description: Any, arrays: Iterator[Array], built: list[Any]) -> Any:
    """Invert `describe`. `built` lists the objects so far. No constructor runs: it may want arguments."""
    category, kind, detail, members, attributes = description
    if category is Tensor:
        result: Any = object.__new__(kind)
        result._array = next(arrays)
        if detail[3]:
            result._requires_grad = True
    elif category is None:
        return detail
    elif category is _Literal:
        return detail.value
    elif category is id:
        return built[detail]
    elif category is tuple:
        result = tuple.__new__(kind, [rebuild(member, arrays, built) for member in members])
    else:
        result = next(arrays) if category is np.ndarray else category.__new__(kind)
    if category is not tuple:
        built.append(result)
    if attributes or category in (list, dict):
        _fill(result, description, arrays, built)
    return result


def refill(value: Any, description: Any, arrays: Iterator[Array], built: list[Any]) -> None:
    """Invert `describe_contents`, in an object that exists."""
    for name in _state(value).keys() - dict(description[4]).keys():
        object.__delattr__(value, name)
    if description[0] in (list, dict):
        value.clear()
    _fill(value, description, arrays, built)


def _fill(value: Any, description: Any, arrays: Iterator[Array], built: list[Any]) -> None:
    category, _, keys, members, attributes = description
    kept = dict(_state(value)) if any(attribute[0] is _Unread for _, attribute in attributes) else {}
    if category is list:
        list.extend(value, [rebuild(member, arrays, built) for member in members])
    elif category is dict:
        for key, member in zip(keys, members, strict=True):
            value[key if type(key) is str else key.value] = rebuild(member, arrays, built)
        if attributes:  # Setting an item may have set some, out of order.
            getattr(value, "__dict__", {}).clear()
    for name, attribute in attributes:
        if attribute[0] is _Unread:  # The caller's own object keeps what it has.
            object.__setattr__(value, name, kept[name] if name in kept else _Unread(value, name))
            continue
        is_withheld = attribute[0] is Withheld
        item = (
            Withheld(partial(_refuse_attribute, name)) if is_withheld else rebuild(attribute, arrays, built)
        )
        object.__setattr__(value, name, item)


def _refuse_attribute(name: str) -> NoReturn:
    raise TypeError(f"freeze: the attribute {name!r} holds an object that a plan cannot carry")
