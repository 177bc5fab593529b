"""What `tensor[key]` and `tensor[key] = value` mean."""

import operator
from typing import Any

import numpy as np

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.tensor import indexing as ops
from specnn_runtime._operators.tensor import views
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions import creation, shapes
from specnn_runtime._tensor.functions.operands import BOOL, NUMBERS, Operand, cast, fill_value, overwritten
from specnn_runtime._tensor.tensor import Tensor, as_operand

_WHOLE = slice(None)
_BASIC = frozenset(map(type, (0, _WHOLE, None, ...)))


def _item(item: Any) -> Any:
    """Return one item of a subscript as an int, a slice of ints, None, Ellipsis or an index tensor."""
    if type(item) is int or item is None or item is ...:
        return item
    if type(item) is slice:
        start, stop = item.start, item.stop
        if item.step is None:
            if start is stop is None:
                return _WHOLE
            if (start is None or type(start) is int) and (stop is None or type(stop) is int):
                return item
        start, stop, step = (
            end if end is None else operator.index(end) for end in (item.start, item.stop, item.step)
        )
        if step is not None and step <= 0:
            raise ValueError(f"a slice's step must be positive, got {step}; use flip() to reverse")
        return slice(start, stop, step)
    if isinstance(item, np.integer | int) and not isinstance(item, bool):
        return int(item)
    if not isinstance(item, Tensor | np.ndarray | list | tuple | range | bool | np.bool_):
        raise IndexError(
            f"an index must be an integer, a slice, None, ... or a tensor, got {type_name(item)}"
        )
    index = item if isinstance(item, Tensor) else creation.as_tensor(item, device="cpu")
    kind = index._array.dtype.kind
    if kind == "b" or index._array.dtype == np.uint8:
        return cast(index, BOOL)
    if kind not in "iu":
        if isinstance(item, Tensor) or index._array.size:
            raise IndexError(f"an index tensor must hold integers or booleans, got {index.dtype}")
        return index.long()
    return index if index._array.ndim else int(index)


def _parse(key: Any, ndim: int) -> tuple[tuple[Any, ...], list[Tensor | None]]:
    """Split a subscript into a basic index and the index tensors to apply after it, as torch does."""
    items = tuple(map(_item, key)) if isinstance(key, tuple) else (_item(key),)
    if _BASIC.issuperset(map(type, items)):
        return items if ... in items else (*items, ...), []

    def covered(item: Any) -> int:
        if isinstance(item, Tensor):
            return item._array.ndim if item._array.dtype == BOOL else 1
        return item is not None and item is not ...

    basic: list[Any] = []
    indices: list[Tensor | None] = []
    spare = ndim - sum(map(covered, items))
    for item in items:
        if item is ...:
            basic += [_WHOLE] * spare
            indices += [None] * spare
            spare = 0
        elif isinstance(item, Tensor):
            # A mask without axes adds one, and keeps or drops it.
            basic += [_WHOLE] * covered(item) or [None]
            indices.append(shapes.atleast_1d(item))
        else:
            basic.append(item)
            indices += [None] * (type(item) is not int)
    return (*basic, ...), indices


def _selected(input: Tensor, basic: tuple[Any, ...]) -> Tensor:
    if len(basic) <= input._array.ndim + 1 and all(item is ... or item is _WHOLE for item in basic):
        return input
    return dispatch(views.select, input, index=basic)


def getitem(self: Tensor, key: Any) -> Tensor:
    """Return a view for a basic subscript, and a copy for one with tensors or lists."""
    basic, indices = ((key, ...), []) if type(key) is int else _parse(key, self._array.ndim)
    if not indices:
        return dispatch(views.select, self, index=basic)
    for index in indices:
        if index is not None and index._array.dtype == BOOL:
            # The mask's values decide the result's shape.
            index._read_out("indexing with a mask")
    return dispatch(ops.index, _selected(self, basic), *indices)


def setitem(self: Tensor, key: Any, value: Operand) -> None:
    """Write `value`, broadcast and converted, to the elements that `key` names."""
    dtype = self._array.dtype
    values = (
        fill_value("assignment", value, dtype)
        if isinstance(value, NUMBERS)
        else as_operand(value, "the value")
    )
    basic, indices = _parse(key, self._array.ndim)
    target = _selected(self, basic)
    if indices:
        dispatch(
            ops.index_put, target, cast(as_operand(values), dtype), *indices, accumulate=False, into=target
        )
    else:
        overwritten(target, values)
