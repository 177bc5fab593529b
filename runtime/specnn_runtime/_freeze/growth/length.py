"""Sizes that depend on the length, as the model's Python sees them while it is traced."""

import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from specnn_runtime._freeze.tracer import is_own
from specnn_runtime._native import Array


class MismatchError(Exception):
    """Two runs differ in more than the length explains."""


class Span:
    """The lengths that a trace is to hold for. It runs at the last of them."""

    def __init__(self, lengths: range, wanted: int) -> None:
        self.lengths, self.every, self._wanted = lengths, np.arange(lengths.start, lengths.stop), wanted
        # Those around the wanted one for which every comparison so far comes out the same.
        self.kept = lengths
        # Set while the model runs.
        self.refuse: Callable[[str], NoReturn] | None = None

    def decide(self, outcomes: Array) -> bool:
        """Return what holds in this run, given what holds at every length."""
        for boundary in (self.every[1:][outcomes[1:] != outcomes[:-1]]).tolist() if self.refuse else ():
            start, stop = self.kept.start, self.kept.stop
            is_below = boundary <= self._wanted
            self.kept = range(max(start, boundary), stop) if is_below else range(start, min(stop, boundary))
        return bool(outcomes[-1])

    def joined(self, least: Any, greatest: Any) -> Any:
        """Return what two values from the ends have in common, with a `Length` wherever an integer varies."""
        greatest = at(greatest, self.lengths[-1]) if type(greatest) is Length else greatest
        if type(least) is type(greatest) is int:
            slope, rest = divmod(greatest - least, len(self.lengths) - 1)
            if not rest:
                return _line(slope, least - slope * self.lengths[0], self)
        elif isinstance(least, tuple | list) and isinstance(greatest, tuple | list):
            if len(least) == len(greatest):
                members = tuple(map(self.joined, least, greatest))
                return _like(greatest, members) if varies(members) else greatest
        elif type(least) is type(greatest) is slice:
            return slice(*self.joined(_bounds(least), _bounds(greatest)))
        elif least is greatest or least == greatest or repr(least) == repr(greatest):
            return greatest
        raise MismatchError


class Length:
    """`slope * length + offset`. It passes for an int, but is none, since C code could read one unseen."""

    __slots__ = ("offset", "slope", "span")
    # A cache must not keep one.
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, slope: int, offset: int, span: Span) -> None:
        self.slope, self.offset, self.span = slope, offset, span

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    def __add__(self, other: Any) -> Any:
        if type(other) is Length:
            return _line(self.slope + other.slope, self.offset + other.offset, self.span)
        if isinstance(other, int):
            return Length(self.slope, self.offset + other, self.span)
        return self._with_number(operator.add, other)

    def __mul__(self, other: Any) -> Any:
        if type(other) in (int, bool):
            return _line(self.slope * other, self.offset * other, self.span)
        return self._with_number(operator.mul, other)

    def __floordiv__(self, other: Any) -> Any:
        if type(other) is int and not self.slope % other:
            return Length(self.slope // other, self.offset // other, self.span)
        return self._with_number(operator.floordiv, other)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self  # type: ignore[operator]

    def __sub__(self, other: Any) -> Any:
        return self + -other if isinstance(other, int) else self._with_number(operator.sub, other)

    def __rsub__(self, other: Any) -> Any:
        return -(self - other)

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        return self != 0

    def __index__(self) -> int:
        """Our own code may have the number, as the tracer sees what becomes of it."""
        frame: Any = sys._getframe(1)
        while frame.f_globals.get("__name__", "").startswith(("numpy.", __name__)):
            frame = frame.f_back
        if self.span.refuse and not is_own(frame):
            self.span.refuse("uses a size that grows for more than adding, comparing and making tensors")
        return self.slope * self.span.lengths[-1] + self.offset

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(int(self), dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(name)
        return getattr(int(self), name)

    def __deepcopy__(self, memo: Any) -> "Length":
        return self

    def __repr__(self) -> str:
        return repr(int(self))

    def __format__(self, specification: str) -> str:
        return format(int(self), specification)

    def _with_number(self, operation: Callable[[Any, Any], Any], other: Any) -> Any:
        if not isinstance(other, int | float | np.number):
            return NotImplemented
        return operation(int(self), int(other) if type(other) is Length else other)


def _comparison(operation: Callable[[Any, Any], Any]) -> Callable[[Length, Any], Any]:
    def compare(self: Length, other: Any) -> Any:
        if not isinstance(other, int | float | np.number):
            return NotImplemented
        return self.span.decide(operation(*at((self, other), self.span.every)))

    return compare


def _arithmetic(operation: Callable[[Any, Any], Any], is_reflected: bool) -> Callable[[Length, Any], Any]:
    ordered = (lambda one, other: operation(other, one)) if is_reflected else operation
    return lambda self, other: self._with_number(ordered, other)


for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    setattr(Length, f"__{_name}__", _comparison(getattr(operator, _name)))
for _name in ("truediv", "mod", "pow"):
    setattr(Length, f"__{_name}__", _arithmetic(getattr(operator, _name), False))
for _name in ("truediv", "mod", "pow", "floordiv"):
    setattr(Length, f"__r{_name}__", _arithmetic(getattr(operator, _name), True))


def _line(slope: int, offset: int, span: Span) -> Any:
    return Length(slope, offset, span) if slope else offset


def _bounds(item: slice) -> tuple[Any, Any, Any]:
    return item.start, item.stop, item.step


def _like(sequence: Any, members: Any) -> Any:
    return tuple.__new__(type(sequence) if isinstance(sequence, tuple) else tuple, members)


def at(value: Any, length: Any) -> Any:
    """Return nested tuples and slices as they are at one length, or at an array of lengths."""
    if type(value) is Length:
        return value.slope * length + value.offset
    if type(value) is slice:
        return slice(*at(_bounds(value), length))
    return _like(value, [at(member, length) for member in value]) if isinstance(value, tuple) else value


def varies(value: Any) -> bool:
    """Whether there is a `Length` in nested tuples and slices."""
    members = _bounds(value) if type(value) is slice else value if isinstance(value, tuple) else ()
    return type(value) is Length or any(map(varies, members))


def growing_axes(shape: tuple[Any, ...]) -> list[int]:
    return [axis for axis, size in enumerate(shape) if type(size) is Length]
