"""Calls that differ only in one length, and telling which of them a call is."""

import copy
from collections import deque
from functools import reduce
from operator import getitem
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.growth.length import Length, MismatchError, Span
from specnn_runtime._freeze.growth.rooms import padded
from specnn_runtime._freeze.structure import Flattened
from specnn_runtime._kernels.layouts import Shape

_MOST_FAMILIES = 32
Path = tuple[int, ...]


class _Free:
    """Takes the place of a size that grows, or of the strides that go with it."""

    __hash__ = None  # type: ignore[assignment]

    def __init__(self, value: int | None = None) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return self.value is None or type(other) is int


class _Call(NamedTuple):
    signature: Any
    shapes: list[Shape]
    strides: list[Shape | None]


def _is_layout(node: Any) -> bool:
    return type(node) is tuple and len(node) > 3 and isinstance(node[1], np.dtype)


def without_layouts(description: Any) -> Any:
    """Leave out the tensors' shapes and strides."""
    if _is_layout(description):
        return (None, description[1], None, *description[3:])
    return tuple(map(without_layouts, description)) if type(description) is tuple else description


class Family:
    """The length is the size of the shortest axis that grows. All integers that grow do so in step."""

    def __init__(self, before: _Call, after: _Call) -> None:
        self._steps: set[int] = set()
        self._sizes: list[tuple[Path, int]] = []
        self._pattern = self._joined(before.signature, after.signature, ())
        grown = [np.flatnonzero(np.subtract(*pair)) for pair in zip(after.shapes, before.shapes, strict=True)]
        # The growing axis of each array that has one, by the array's place.
        self.axes = {place: int(axes[0]) for place, axes in enumerate(grown) if len(axes)}
        # If nothing new comes with the cache, the model does all its work again, and padding would add to it.
        if len(self._steps) > 1 or not 0 < len(self.axes) < len(grown) or max(map(len, grown)) > 1:
            raise MismatchError
        if min(self._steps) < 0:
            raise MismatchError
        # The places of other arrays whose strides change, as those of a sequence's last column do.
        pairs = enumerate(zip(before.strides, after.strides, strict=True))
        self.loose = [place for place, (one, other) in pairs if one != other and place not in self.axes]
        self._least = min(after.shapes[place][axis] for place, axis in self.axes.items())
        self.plans: dict[range, Any] = {}
        # After a search for a plan has failed: the length at which to try again.
        self.barred_below: float = 0

    def _joined(self, before: Any, after: Any, path: Path) -> Any:
        if before == after:
            return after
        if type(before) is type(after) is int and path[0] == 0:
            self._steps.add(after - before)
            self._sizes.append((path, after))
            return _Free(after)
        if not (type(before) is type(after) is tuple and len(before) == len(after)):
            raise MismatchError
        return tuple(
            _Free() if n == 2 and _is_layout(after) else self._joined(one, other, (*path, n))
            for n, (one, other) in enumerate(zip(before, after, strict=True))
        )

    def length_of(self, signature: Any) -> int | None:
        """Return None for a call that is not of this family."""
        if self._pattern != signature:
            return None
        shifts = {reduce(getitem, path, signature) - size for path, size in self._sizes}
        return self._least + shifts.pop() if len(shifts) == 1 else None

    def stretched(self, arguments: Flattened, span: Span, length: int, *, is_greatest: bool) -> Flattened:
        """Return a call at one end of the span, made from one at `length` by cutting or by adding zeros."""
        end = span.lengths[-1 if is_greatest else 0]

        def filled(node: Any) -> Any:
            if type(node) is _Free and node.value is not None:
                offset = node.value - self._least
                return Length(1, offset, span) if is_greatest else end + offset
            return tuple(map(filled, node)) if type(node) is tuple else node

        call = copy.copy(arguments)
        call.description, call.arrays = filled(self._pattern[0]), [*arguments.arrays]
        for place in self.loose:
            call.arrays[place] = np.ascontiguousarray(call.arrays[place])
        for place, axis in self.axes.items():
            array = arguments.arrays[place]
            shape = (*array.shape[:axis], array.shape[axis] + end - length, *array.shape[axis + 1 :])
            call.arrays[place] = np.asarray(padded(array[tuple(map(slice, shape))], shape))
        return call


class Families:
    """The families that a model has been called with."""

    def __init__(self) -> None:
        self._known: deque[Family] = deque(maxlen=_MOST_FAMILIES)
        self._previous: _Call | None = None

    def of(self, signature: Any, arguments: Flattened) -> tuple[Family, int] | None:
        """Return a call's family and its length, if it has one, or makes one with the call before."""
        for family in [*self._known]:
            if (length := family.length_of(signature)) is not None:
                return family, length
        arrays = arguments.arrays
        strides = [None if array.flags.c_contiguous else array.strides for array in arrays]
        call = _Call(signature, [array.shape for array in arrays], strides)
        previous, self._previous = self._previous, call
        try:
            self._known.appendleft(Family(previous or call, call))
        except MismatchError:
            return None
        return self.of(signature, arguments)
