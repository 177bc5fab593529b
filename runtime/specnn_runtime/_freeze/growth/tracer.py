"""Tracing at both ends of a span of lengths. The second run learns from the first which sizes grow."""

import math
import weakref
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.growth.length import Length, MismatchError, Span, at, varies
from specnn_runtime._freeze.growth.padding import (
    NoRuleError,
    Operand,
    Padding,
    Step,
    selected_ranges,
    with_padding,
)
from specnn_runtime._freeze.memory import MemoryMap, checksum, owner_of
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._native import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.tensor.views import select
from specnn_runtime._tensor import Tensor, tracing
from specnn_runtime._tensor.tensor import wrap


class _Event(NamedTuple):
    """An operation, or a reading of values, as far as both runs can tell it."""

    name: Any
    settings: tuple[Any, ...]
    layouts: tuple[Any, ...]  # of its results
    # For each input that no operation has made, what it holds.
    contents: list[Any]


class LoggingTracer(Tracer):
    """Runs at the least length."""

    def __init__(self, state: Iterable[Array], earlier: Tracer | None = None) -> None:
        super().__init__(state, earlier, is_live=True)
        self.events: list[_Event] = []

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        self.events.append(self._event(op, inputs, settings, result))
        super().record(op, inputs, settings, into, result)

    def read_out(self, tensor: Any, how: str) -> None:
        self.events.append(self._event(how, (tensor,), {}, ()))
        super().read_out(tensor, how)

    def _event(self, name: Any, inputs: Sequence[Any], settings: dict[str, Any], result: Any) -> _Event:
        arrays = [
            self.array_of(one) for one in (result if type(result) is tuple else (result,)) if one is not None
        ]
        layouts = tuple([(array.shape, array.strides, array.dtype) for array in arrays])
        return _Event(name, tuple(settings.items()), layouts, [*map(self._contents, inputs)])

    def _contents(self, value: Any) -> Any:
        array = self.array_of(value)
        if not isinstance(array, np.ndarray) or self._homes.get(array) or self._computed.get(array):
            return None
        owner = owner_of(array)
        if id(owner) in self._state:
            return None
        if owner.size == 1 and owner.dtype.kind in "iuf" and float(owner.item()).is_integer():
            return int(owner.item())
        return f"{owner.shape} {checksum(owner)}"


class _Growth(NamedTuple):
    """What is known of an array whose layout depends on the length."""

    array: weakref.ref[Array]
    shape: tuple[Any, ...]
    strides: tuple[Any, ...]
    has_zero_padding: bool


class LengthTracer(LoggingTracer):
    """Runs at the greatest length, and records a plan that is right for all."""

    def __init__(
        self, state: Iterable[Array], least: LoggingTracer, span: Span, axes: Mapping[int, int]
    ) -> None:
        """`axes` has the growing axis of each argument that has one, by its place."""
        super().__init__(state, least)
        self.padding, self._span, self._axes = Padding(self, span), span, axes
        self._least, self._expected = least, iter(least.events)
        self._growths: dict[int, _Growth] = {}
        self._written: MemoryMap[bool] = MemoryMap()
        self._is_in_a_rule = False

    def receive(self, arrays: Sequence[Array]) -> None:
        super().receive(arrays)
        for place, axis in self._axes.items():
            array, shape = arrays[place], [*arrays[place].shape]
            shape[axis] = Length(1, shape[axis] - self._span.lengths[-1], self._span)
            strides = [array.itemsize * math.prod(shape[n + 1 :]) for n in range(array.ndim)]
            self._note(array, tuple(shape), tuple(strides), True)
        self._span.refuse = self._refuse

    def finish(self) -> None:
        self._span.refuse = None
        self.padding.shared.clear()
        super().finish()

    def require_same_end(self, least: Sequence[Array], greatest: Sequence[Array]) -> None:
        """Check that no operation is missing, and the results that no operation has made."""
        pairs = zip(map(self._least._contents, least), map(self._contents, greatest), strict=False)
        if next(self._expected, None) or any(own not in (None, other) for other, own in pairs):
            raise MismatchError

    def shape_of(self, array: Array) -> tuple[Any, ...]:
        growth = self._growth(array)
        return growth.shape if growth else array.shape

    def seal(self, tensor: Tensor, is_array: bool = False) -> None:
        super().seal(tensor, is_array)
        if growth := self._growth(self.array_of(tensor)):
            size = math.prod(growth.shape)
            layout = {"size": size, "nbytes": size * tensor.itemsize}
            vars(tensor._array).update(layout, shape=growth.shape, strides=growth.strides)

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        for target in () if self._is_in_a_rule else (into, *self._mutated(op, inputs)):
            if isinstance(array := self.array_of(target), np.ndarray):
                if self.padding.unwritable.get(array):
                    self._refuse(f"writes to a cache that grows, or to a part that moves, through {op.name}")
                self._written[array] = True
                self.padding.shared.clear()
        super().will_write(op, inputs, settings, into)

    def read_out(self, tensor: Any, how: str) -> None:
        if varies(tuple(self._joined(self._event(how, (tensor,), {}, ()), ()).contents)):
            self._refuse(f"reads a size that grows through {how}")
        Tracer.read_out(self, tensor, how)

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        if self._is_in_a_rule:
            return Tracer.record(self, op, inputs, settings, into, result)
        event = self._joined(self._event(op, inputs, settings, result), inputs)
        for value, contents in zip(inputs, event.contents, strict=True):
            if type(contents) is Length:
                self._provide(value, contents, into)
        settings = {name: self.padding.greatest(value) for name, value in settings.items()}
        operands = [None if value is None else self._operand(value) for value in inputs]
        shapes = [
            *(operand.shape for operand in operands if operand),
            *(layout[0] for layout in event.layouts),
        ]
        if not varies((*shapes, event.settings)):
            Tracer.record(self, op, inputs, settings, into, result)
            return self._settle(result, event, False)
        if len(event.layouts) > 1:
            self._refuse(f"gives {op.name} a size that grows")
        made = Operand(wrap(self.array_of(result)), event.layouts[0][0])
        padded = self._with_padding(Step(op, operands, dict(event.settings), made))
        if padded.tensor is made.tensor:
            Tracer.record(self, op, inputs, settings, into, result)
        elif into is None:
            result._array = self.array_of(padded.tensor)
            self.seal(result)
        else:
            self._refuse(f"gives {op.name} a size that grows, and a tensor to write to")
        return self._settle(result, event, padded.has_zero_padding)

    def _with_padding(self, step: Step) -> Operand:
        self._is_in_a_rule = True
        try:
            with tracing(self):
                return with_padding(step, self.padding)
        except NoRuleError:
            self._refuse(f"gives {step.op.name} a size that grows")
        finally:
            self._is_in_a_rule = False

    def _settle(self, result: Tensor, event: _Event, has_zero_padding: bool) -> None:
        if varies(event.layouts):
            [(shape, strides, _)] = event.layouts
            self._note(self.array_of(result), shape, strides, has_zero_padding)
            self.seal(result)

    def _joined(self, event: _Event, inputs: Sequence[Any]) -> _Event:
        least = next(self._expected, None)
        if least is None or least.name != event.name:
            raise MismatchError
        settings = self._span.joined(least.settings, event.settings)
        if event.name is select:  # Where the layouts differ for a bound that is clamped, this tells where.
            selected_ranges(dict(settings)["index"], self.shape_of(self.array_of(inputs[0])))
        layouts = self._span.joined(least.layouts, event.layouts)
        pairs = zip(least.contents, event.contents, strict=True)
        contents = [None if own is None else self._span.joined(other, own) for other, own in pairs]
        return _Event(event.name, settings, layouts, contents)

    def _provide(self, value: Any, number: Length, into: Any) -> None:
        """Make an input of a number that grows, which the model has put in a tensor."""
        owner = owner_of(self.array_of(value))
        if into is not None and not self._homes.get(self.array_of(into)):
            self._refuse("writes a size that grows to a tensor")
        self.padding.provide(owner, partial(_filled, owner.shape, owner.dtype, number))
        if isinstance(value, Tensor):
            self.seal(value)

    def _operand(self, value: Any) -> Operand:
        array = self.array_of(value)
        growth = self._growth(array)
        is_zero = bool(growth and growth.has_zero_padding and not self._written.get(array))
        return Operand(wrap(array), self.shape_of(array), is_zero)

    def _note(self, array: Array, shape: tuple[Any, ...], strides: tuple[Any, ...], is_zero: bool) -> None:
        self._growths[id(array)] = _Growth(weakref.ref(array), shape, strides, is_zero)

    def _growth(self, array: Array) -> _Growth | None:
        growth = self._growths.get(id(array))
        return growth if growth and growth.array() is array else None


def _filled(shape: tuple[int, ...], dtype: np.dtype[Any], number: Length, length: int) -> Array:
    return np.full(shape, at(number, length)).astype(dtype)
