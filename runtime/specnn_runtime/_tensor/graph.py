"""The record of a computation that backward walks."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor import anomaly

# Where an input's gradient goes: a Node or a leaf tensor, which of its outputs, and its shape and dtype.
Edge: TypeAlias = tuple[Any, int, tuple[int, ...], np.dtype[Any]]
# How often some memory has been written in place: one integer, shared by every tensor on that memory.
Clock: TypeAlias = list[int]
# A saved value's clock, what it read when the value was saved, and the value's name.
Watch: TypeAlias = tuple[Clock, int, str]

next_order = itertools.count().__next__


class Node:
    """One recorded operation: a tensor's `grad_fn`.

    It holds arrays and earlier nodes but never its own outputs, so graphs have no reference cycles.
    """

    __slots__ = (
        "__weakref__",
        "backward",
        "callers",
        "edges",
        "hooks",
        "keywords",
        "label",
        "op",
        "order",
        "outputs",
        "retained",
        "saved",
        "settings",
        "strided",
        "watched",
    )

    def __init__(
        self,
        label: str,
        backward: Callable[..., Any],
        edges: Sequence[Edge | None],
        keywords: dict[str, Any],
        strided: bool = True,
        op: Operator | None = None,
        settings: Any = None,
    ) -> None:
        self.label = label
        self.backward = backward
        self.edges = edges
        self.keywords = keywords
        self.strided = strided
        # For higher orders: the operator that was called, if one was, and all its settings.
        self.op = op
        self.settings = settings
        self.callers = anomaly.callers() if anomaly.enabled else None
        # Later nodes have higher numbers, so descending order is a topological order.
        self.order = next_order()
        # None once backward has freed them.
        self.saved: Iterable[Any] | None = ()
        self.watched: Sequence[Watch] = ()
        # With several outputs: the shape and dtype of each that gets zeros when it is unused.
        self.outputs: Sequence[tuple[tuple[int, ...], np.dtype[Any]] | None] = (None,)
        # By output: its gradient hooks, and a weak reference to it if it retains its gradient.
        self.hooks: dict[int, dict[object, Callable[..., Any]]] | None = None
        self.retained: dict[int, Callable[[], Any]] | None = None

    def name(self) -> str:
        """Return a name such as `AddBackward`."""
        return "".join(word[:1].upper() + word[1:] for word in self.label.split("_")) + "Backward"

    def __repr__(self) -> str:
        return f"<{self.name()}>"

    def require_saved(self, create_graph: bool = False) -> Iterable[Any]:
        """Return the saved values, provided that they are still what forward saw."""
        saved = self.saved  # Read once, since another thread's pass may free them.
        if saved is None:
            raise RuntimeError(
                f"backward: cannot go through {self.label} a second time, since its saved values were freed; "
                "pass retain_graph=True to the first call"
            )
        for clock, version, name in self.watched:
            if clock[0] != version and (
                create_graph or not self.op or name not in self.op.higher_order_saves
            ):
                raise RuntimeError(
                    f"backward: {self.label} needs its {name!r}, which has been modified by an inplace "
                    f"operation: expected version {version}, got {clock[0]}"
                )
        return saved


@dataclass(frozen=True, slots=True)
class LinearMap:
    """A backward function that is linear and saves nothing, with its transpose, which is its own backward."""

    apply: Callable[..., Any]
    transpose: Callable[..., Any]
    # The arrays that the two read, besides their arguments.
    constants: Sequence[Any] = ()

    def __call__(self, *gradients: Array | None) -> Any:
        return self.apply(*gradients)

    def transposed(self) -> LinearMap:
        return LinearMap(self.transpose, self.apply, self.constants)


class ViewGeometry:
    """Where a view lies in its base, so that the same elements can be found in the base's gradient."""

    def __init__(self, view: Array, base: Array) -> None:
        low, high = byte_bounds(base)
        self.nbytes = high - low
        self.base, self.view = (
            (array.shape, array.ctypes.data - low if array.size else 0, array.strides, array.dtype)
            for array in (base, view)
        )

    def read_backward(self) -> LinearMap:
        """Return the map from the view's gradient to the base's."""
        return LinearMap(self._scatter, lambda base: self._split(base)[1])

    def write_backward(self) -> LinearMap:
        """Return the map that shares the base's gradient between its old values and the written ones."""
        return LinearMap(self._split, self._merge)

    def _zeros(self) -> tuple[Array, Array]:
        """Return zeros laid out like the base, and the view's part of them."""
        memory = np.zeros(self.nbytes, np.uint8)
        whole, part = (
            np.ndarray(shape, dtype, memory, offset, strides)
            for shape, offset, strides, dtype in (self.base, self.view)
        )
        return whole, part

    def _scatter(self, gradient: Array) -> Array:
        whole, part = self._zeros()
        if not _may_repeat_elements(part):
            part[...] = gradient
        else:
            steps = np.ix_(*(np.arange(n) * step for n, step in zip(part.shape, part.strides, strict=True)))
            memory: Any = whole.base
            np.add.at(memory.view(part.dtype), (self.view[1] + sum(steps)) // part.itemsize, gradient)
        return whole

    def _split(self, gradient: Array) -> tuple[Array, Array]:
        whole, part = self._zeros()
        whole[...] = gradient
        written = part.copy()
        part[...] = 0
        return whole, written

    def _merge(self, old: Array | None, written: Array) -> Array:
        whole, part = self._zeros()
        if old is not None:
            whole[...] = old
        part[...] = written
        return whole


def _may_repeat_elements(view: Array) -> bool:
    """Return whether a view may show one element twice, as an expanded one or a sliding window does."""
    reach = 0
    for step, length in sorted(zip(map(abs, view.strides), view.shape, strict=True)):
        if length > 1 and step <= reach:
            return view.size > 0
        reach += step * (length - 1)
    return False
