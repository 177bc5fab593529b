"""Noticing that a model has been changed since its plans were made."""

import copy
import gc
from operator import is_
from typing import Any

from specnn_runtime._freeze.structure import is_open
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.tensor import WatchedClock

# Anything longer is data, such as a vocabulary, and would take too long to look at.
_LONGEST = 2048


class Watch:
    """Looks at the modules, their tensors' versions, and the lists, dicts and plain objects in them."""

    def __init__(self, model: Module, ignored: Any) -> None:
        self.arrays: list[Array] = []
        self._holders: list[Any] = []
        seen, waiting = {id(ignored)}, [*model.modules()]
        while waiting:
            value: Any = waiting.pop()
            if id(value) in seen:
                continue
            seen.add(id(value))
            if isinstance(value, Tensor):
                if type(value._shared_clock) is not WatchedClock:
                    value._shared_clock = WatchedClock(value._clock())
                self.arrays.append(value._array)
                self._holders += value._stored, value._shared_clock
            elif isinstance(value, dict | list | tuple):
                if len(value) <= _LONGEST:
                    waiting += value.values() if isinstance(value, dict) else value
                    self._holders += () if isinstance(value, tuple) else (value,)
            elif isinstance(value, Module) or (is_open(value) and not callable(value)):
                waiting.append(vars(value))
        self._contents = gc.get_referents(*self._holders)
        self._copies = [*map(copy.copy, self._holders)]

    def is_unchanged(self) -> bool:
        contents = gc.get_referents(*self._holders)
        if len(contents) != len(self._contents):
            return False
        return all(map(is_, contents, self._contents)) or all(map(_is_same, contents, self._contents))

    def undo_changes(self) -> None:
        """Put back what each module, list and dict held. Values inside tensors are not kept."""
        for holder, before in zip(self._holders, self._copies, strict=True):
            if isinstance(holder, list):
                holder[:] = before
            elif holder.keys() != before.keys() or not all(map(is_, holder.values(), before.values())):
                holder.clear()
                holder.update(before)


def _is_same(one: Any, other: Any) -> bool:
    """A model that notes its input's size at every call changes nothing by that."""
    if one is other or type(one) is not type(other):
        return one is other
    if isinstance(one, tuple):
        return len(one) == len(other) and all(map(_is_same, one, other))
    return type(one) in (int, float, str) and repr(one) == repr(other)
