"""The launches of an operator that does nothing to its inputs' values but launch kernels on them.

Its own forward function is run on `Unread` arrays, and its launches are taken down. So a step needs no second
account of how the operator chooses among its kernels.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.memory import address_of, owner_of
from specnn_runtime._freeze.steps.memory import Launches, Memory
from specnn_runtime._freeze.steps.unread import NeedsPythonError, Unread, copying, refuse
from specnn_runtime._freeze.values import Value
from specnn_runtime._native import Array, Kernel, dense
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._native.recording import recording
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.contract import Operator

# A byte that makes an ordinary number, not zero, in every dtype.
_POISON = 0x41


def _mapped(value: Any, function: Callable[[Array], Any]) -> Any:
    """Apply a function to each array among a launch's arguments."""
    if isinstance(value, tuple):
        return tuple.__new__(type(value), [_mapped(member, function) for member in value])
    return function(value) if isinstance(value, np.ndarray) else value


def _home(array: Array, homes: Iterable[Array]) -> Array | None:
    """Return the one of some arrays in whose memory this one lies."""
    bounds = ((home, *byte_bounds(home)) for home in homes if array.size and home.size)
    return next((home for home, low, high in bounds if low <= address_of(array) < high), None)


class _Recording:
    """One run of forward. Besides its inputs and the `blocks` from `empty`, kernels may get what NumPy made.

    Such an array is `fresh` unless the `earlier` run had it too. Python could read what a kernel wrote there.
    So once a kernel has had it, it is poisoned, and the two runs then differ.
    """

    def __init__(self, op: Operator, call: Call, memory: Memory, earlier: "_Recording | None") -> None:
        self.launches: list[Launch] = []
        self.inputs: list[Array] = []
        self.blocks: list[Array] = []
        # The bytes of each of NumPy's arrays, and those of each fresh one with what they were at first.
        self.others: list[Array] = []
        self.fresh: list[tuple[Array, Array]] = []
        self._earlier = earlier
        given = [value and self._given(op, value, memory) for value in call.inputs]
        supplied = {"recording": False} if op.takes_recording else {}
        try:
            with recording(self):
                results = op.forward(
                    *given, **call.settings, **supplied, **{"out": None} if op.takes_out else {}
                )
            if any((array != _POISON).any() for array, _ in self.fresh):
                refuse("writing to a kernel's array")
        finally:
            for array, contents in self.fresh:
                array[...] = contents
        self.results = (results,) if len(op.outputs) + len(op.extras) == 1 else results

    def _given(self, op: Operator, value: Value, memory: Memory) -> Array:
        array: Array = memory.locate(value)
        self.inputs.append(array)
        if value.is_constant:
            return array if op.strided else dense(array)
        return array.view(Unread) if op.strided or array.flags.carray else refuse("a copy")

    def empty(self, shape: Sequence[int], dtype: Any) -> Array:
        self.blocks.append(
            np.frombuffer(aligned_block(math.prod(shape) * np.dtype(dtype).itemsize), np.uint8)
        )
        return self.blocks[-1].view(dtype).reshape(shape).view(Unread)

    def launch(self, kernel: Kernel, count: int, args: tuple[Any, ...], work: int) -> None:
        self.launches.append(Launch(kernel, count, *_mapped(args, self._noted), work=work))

    def _noted(self, given: Array) -> Array:
        array = np.asarray(given)
        if array.size and self.home(array) is None:
            owner = owner_of(array)
            self.others.append(own := owner.reshape(-1, order="A").view(np.uint8))
            if self._earlier and _home(own, self._earlier.others) is None:
                if not owner.flags.writeable or not np.may_share_memory(own, owner):
                    refuse("an array of its own")
                self.fresh.append((own, own.copy()))
                own[...] = _POISON
        return array

    def home(self, array: Array) -> Array | None:
        return _home(array, (*self.inputs, *self.blocks, *self.others))

    def outline(self) -> list[Any]:
        """Return all about the launches but where their arrays lie and what they hold."""
        layouts = (_mapped(launch.args, lambda array: (array.shape, array.dtype)) for launch in self.launches)
        kernels = [(launch.kernel._body.__code__, launch.count) for launch in self.launches]
        return [kernels, repr([*layouts]), [array.size for array in self.others]]


def record(call: Call, memory: Memory) -> list[Launch]:
    """Raises NeedsPythonError, with the reason."""
    op = call.op
    if not isinstance(op, Operator):
        raise NeedsPythonError("no kernel takes its dtypes and layouts")
    if op.random or "generator" in call.settings:
        raise NeedsPythonError("it draws random numbers")
    first = _Recording(op, call, memory, None)
    try:
        second = _Recording(op, call, memory, first)
    except NeedsPythonError:
        raise
    except Exception:
        refuse("reading what a kernel wrote")
    if first.outline() != second.outline():
        refuse("reading what a kernel wrote")
    launches = [*_restoring(first, second), *second.launches]
    scratch = [*second.blocks, *(array for array, _ in second.fresh)]
    pairs = zip(call.outputs, second.results, strict=False)
    results = [(value, np.asarray(result)) for value, result in pairs if value and value.size]
    for value, result in results:
        target, home = memory.locate(value), second.home(result)
        if home is None or result.shape != target.shape:
            refuse("making its result")
        rest = [array for array in scratch if array is not home]
        is_own = len(rest) < len(scratch) and sum(second.home(other) is home for _, other in results) == 1
        is_whole = result.flags.carray and result.nbytes == home.nbytes and result.dtype == target.dtype
        if is_own and is_whole and target.flags.carray and value.buffer not in call.reads:
            launches, scratch = [_moved(launch, home, target) for launch in launches], rest
        elif result.__array_interface__ != target.__array_interface__:
            launches.append(copying(target, result))
    for launch in launches:
        launch.keeps = scratch
    return launches


def _restoring(first: _Recording, second: _Recording) -> list[Launch]:
    """A kernel may add to a fresh array, so each call starts it anew. What runs differ in was never set."""
    earlier = {id(array): twin for array, twin in zip(second.others, first.others, strict=True)}
    settled = [(array, contents * (contents == earlier[id(array)])) for array, contents in second.fresh]
    return [
        copying(array, contents if contents.any() else contents[:1].copy()) for array, contents in settled
    ]


def _moved(launch: Launch, block: Array, target: Array) -> Launch:
    """Return the launch with `target` in the place of a block of its size."""

    def moved(array: Array) -> Array:
        if _home(array, [block]) is None:
            return array
        return np.ndarray(
            array.shape, array.dtype, target, address_of(array) - address_of(block), array.strides
        )

    return Launch(launch.kernel, launch.count, *_mapped(launch.args, moved), work=launch.work)


def recorded(call: Call, memory: Memory) -> Launches:
    try:
        return record(call, memory)
    except NeedsPythonError:
        return None
