"""Taking the tensors out of nested arguments and results, and putting others in their places."""

import dataclasses
from collections.abc import Hashable, Iterator
from enum import Enum
from numbers import Number
from typing import Any

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._tensor import Tensor, as_operand
from specnn_runtime._tensor.dtypes import dtype
from specnn_runtime._tensor.placement import Size, device

_PLAIN = (type(None), Number, np.bool_, str, bytes, Enum, Size, dtype, device)


def flatten(value: Any, arrays: list[Array]) -> Hashable:
    """Append the tensors in `value` to `arrays`, and return a description of all else about it."""
    if isinstance(value, Tensor | np.ndarray):
        array = as_operand(value)._read_out("calling a frozen model")
        arrays.append(array)
        return (Tensor, array.shape, array.dtype)
    kind: Any = type(value)
    if isinstance(value, _PLAIN):
        # The type tells 1 from True and from 1.0.
        return (None, value, kind)
    if isinstance(value, tuple | list):
        return (kind, None, tuple([flatten(item, arrays) for item in value]))
    if isinstance(value, dict):
        return (kind, tuple(value), tuple([flatten(item, arrays) for item in value.values()]))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = tuple(field.name for field in dataclasses.fields(value))
        return (kind, names, tuple([flatten(getattr(value, name), arrays) for name in names]))
    raise TypeError(
        "freeze: expected arguments and results to be tensors, numbers, strings or None, alone or in "
        f"tuples, lists, dicts and dataclasses; got {kind.__name__}"
    )


def unflatten(description: Any, arrays: Iterator[Array]) -> Any:
    kind, detail, members = description
    if kind is Tensor:
        return Tensor._wrap(next(arrays))
    if kind is None:
        return detail
    items = [unflatten(member, arrays) for member in members]
    if detail is None:
        return kind._make(items) if hasattr(kind, "_make") else kind(items)
    # Their constructors may want other arguments, or repeat work.
    result = kind.__new__(kind)
    for name, item in zip(detail, items, strict=True):
        if isinstance(result, dict):
            result[name] = item
        else:
            object.__setattr__(result, name, item)
    return result
