"""Taking the tensors out of nested arguments and results, and putting others in their places.

A description holds all else that a model could tell apart, so that of the arguments is a plan's key.
"""

import copyreg
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any, NoReturn

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._tensor import Tensor, as_operand
from specnn_runtime._tensor.dtypes import dtype
from specnn_runtime._tensor.functions.inspection import _users_attributes
from specnn_runtime._tensor.placement import Size, device
from specnn_runtime._tensor.sealing import Withheld

_PLAIN = (type(None), int, np.bool_, str, bytes, Enum, Size, dtype, device)
_COMMON = frozenset({type(None), bool, int, str})


@dataclass(frozen=True)
class _Literal:
    """A value that is compared by its text too, which tells -0.0 from 0.0 and makes NaN equal NaN."""

    text: str
    value: Any = field(compare=False)


def flatten(result: Any, arrays: list[Array]) -> Hashable:
    """Append the tensors in a model's result to `arrays`, and return a description of all else about it."""
    return _describe(result, arrays, {}, True)


def flatten_call(args: tuple[Any, ...], keywords: dict[str, Any], arrays: list[Array]) -> Hashable:
    """The same for arguments. Arrays among them count as tensors."""
    seen: dict[int, int] = {}
    positional = tuple([_describe(value, arrays, seen, False) for value in args])
    if not keywords:
        return positional, ()
    return positional, tuple([(name, _describe(v, arrays, seen, False)) for name, v in keywords.items()])


def _describe(value: Any, arrays: list[Array], seen: dict[int, int], is_result: bool) -> Hashable:
    """Return the category, the class, what is particular to the category, the members and the attributes."""
    kind: Any = type(value)
    if kind in _COMMON or (kind is float and value and value == value):
        # The class tells 1 from True and from 1.0.
        return (None, kind, value, (), ())
    if kind is not Tensor:
        if isinstance(value, _PLAIN):
            return (None, kind, value, (), ())
        if isinstance(value, Number):
            return (_Literal, kind, _Literal(repr(value), value), (), ())
    if not isinstance(value, tuple):
        if id(value) in seen:
            return (id, None, seen[id(value)], (), ())
        seen[id(value)] = len(seen)

    if isinstance(value, Tensor):
        array = value._read_out("calling a frozen model")
        arrays.append(array)
        layout = (
            array.shape,
            array.dtype,
            None if array.flags.c_contiguous else array.strides,
            value._requires_grad and not is_result,
        )
        named = _users_attributes(value) if len(vars(value)) > 1 else None
        return (Tensor, kind, layout, (), _attributes(named, arrays, seen, is_result) if named else ())
    if isinstance(value, np.ndarray):
        layout = _describe(as_operand(value), arrays, {}, is_result)[2]  # type: ignore[index]
        return (np.ndarray, kind, None, (), ()) if is_result else (Tensor, Tensor, layout, (), ())

    category: Any
    keys, members = None, value
    if isinstance(value, dict):
        keys = tuple([key if type(key) is str else _Literal(_key_text(key), key) for key in value])
        category, members = dict, value.values()
    elif isinstance(value, tuple | list):
        category = tuple if isinstance(value, tuple) else list
    elif is_dataclass(value) and not isinstance(value, type):
        category, members = object, ()
    else:
        raise TypeError(
            "freeze: expected arguments and results to be tensors, numbers, strings or None, alone or in "
            f"tuples, lists, dicts and dataclasses; got {kind.__name__}"
        )
    described = tuple([_describe(member, arrays, seen, is_result) for member in members])
    attributes = () if kind is category else _attributes(_state(value), arrays, seen, is_result)
    return (category, kind, keys, described, attributes)


def _key_text(key: Any) -> str:
    return repr(key) if isinstance(key, (*_PLAIN, Number, tuple)) else f"{type(key)} {hash(key)}"


def _state(value: Any) -> dict[str, Any]:
    slots = copyreg._slotnames(type(value))  # type: ignore[attr-defined]
    names = [*slots, "default_factory"] if isinstance(value, defaultdict) else slots
    return getattr(value, "__dict__", {}) | {n: getattr(value, n) for n in names if hasattr(value, n)}


def _attributes(named: dict[str, Any], arrays: list[Array], seen: dict[int, int], is_result: bool) -> Any:
    """One that cannot be described is withheld, so that it stops only a program that uses it."""
    described = []
    for name, value in named.items():
        description: Hashable = (Withheld, None, name, (), ())
        if isinstance(value, type):
            description = (None, type, value, (), ())
        else:
            with suppress(TypeError):
                more, also_seen = [], seen.copy()  # type: ignore[var-annotated]
                description = _describe(value, more, also_seen, is_result)
                arrays += more
                seen.update(also_seen)
        described.append((name, description))
    return tuple(described)


def unflatten(description: Any, arrays: Iterator[Array]) -> Any:
    return _build(description, arrays, [])


def unflatten_call(
    description: Any, arrays: Iterator[Array], built: list[Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """The inverse of `flatten_call`. It appends each tensor and mutable container to `built`."""
    positional, named = description
    args = tuple([_build(member, arrays, built) for member in positional])
    return args, {name: _build(member, arrays, built) for name, member in named}


def _build(description: Any, arrays: Iterator[Array], built: list[Any]) -> Any:
    """`built` lists the mutable objects so far. No constructor runs: it may want other arguments."""
    category, kind, detail, members, attributes = description
    if category is Tensor:
        result: Any = object.__new__(kind)
        result._array = next(arrays)
        if detail[3]:
            result._requires_grad = True
        built.append(result)
    elif category is None:
        return detail
    elif category is _Literal:
        return detail.value
    elif category is id:
        return built[detail]
    elif category is Withheld:
        return Withheld(partial(_refuse_attribute, detail))
    elif category is tuple:
        result = tuple.__new__(kind, [_build(member, arrays, built) for member in members])
    else:
        result = next(arrays) if category is np.ndarray else category.__new__(kind)
        built.append(result)
        items = [_build(member, arrays, built) for member in members]
        if category is list:
            list.extend(result, items)
        elif category is dict:
            for key, item in zip(detail, items, strict=True):
                result[key if type(key) is str else key.value] = item
    for name, attribute in attributes:
        object.__setattr__(result, name, _build(attribute, arrays, built))
    return result


def _refuse_attribute(name: str) -> NoReturn:
    raise TypeError(f"freeze: the attribute {name!r} holds an object that a plan cannot carry")
