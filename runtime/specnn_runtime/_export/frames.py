"""A launch's arguments as its task reads them: a C struct, with Numba's record for each array."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype

from specnn_runtime._native.replay import Launch

WORD = 8


class Frame(NamedTuple):
    """`fields` has each array and number of the arguments, with its offset. An array's is its address's."""

    contents: bytearray
    fields: list[tuple[int, Any]]


def leaves(value: Any) -> Iterator[Any]:
    """Yield what a frame's `fields` would hold, in their order."""
    if isinstance(value, tuple):
        for member in value:
            yield from leaves(member)
    elif value is not None:
        yield value


def compiled_for(launch: Launch) -> tuple[Any, Frame]:
    """Return Numba's result of compiling the launch's kernel, and the frame, without arrays' addresses.

    Raises:
        TypeError: An argument is a Python object that has no meaning in C.
    """
    entry, frame = launch.kernel._entry, Frame(bytearray(), [])
    signature = tuple(map(entry.typeof_pyval, (0, 0, *launch.args)))
    for value, type_ in zip(launch.args, signature[2:], strict=True):
        _append(frame, value, type_)
    _align(frame, WORD)
    entry.compile(signature)
    return entry.overloads[signature], frame


def _append(frame: Frame, value: Any, type_: Any) -> None:
    _align(frame, _alignment(type_))
    if isinstance(type_, types.BaseTuple):
        for member, own in zip(value, type_, strict=True):
            _append(frame, member, own)
        _align(frame, _alignment(type_))
    elif isinstance(type_, types.Array):
        # The first two words would count references and hold the Python object.
        record = [0, 0, value.size, value.itemsize, 0, *value.shape, *value.strides]
        frame.fields.append((len(frame.contents) + 4 * WORD, value))
        frame.contents.extend(np.array(record, np.int64).tobytes())
    elif value is None:
        frame.contents.extend(bytes(WORD))
    else:
        frame.fields.append((len(frame.contents), value))
        frame.contents.extend(np.array(value, as_dtype(type_)).tobytes())


def _alignment(type_: Any) -> int:
    if isinstance(type_, types.BaseTuple):
        return max(map(_alignment, type_), default=1)
    if isinstance(type_, types.Array | types.NoneType):
        return WORD
    if isinstance(type_, types.Number | types.Boolean | types.IntEnumMember):
        return int(as_dtype(type_).alignment)
    raise TypeError(f"its kernel takes a {type_}, and not only arrays, numbers and tuples")


def _align(frame: Frame, alignment: int) -> None:
    frame.contents.extend(bytes(-len(frame.contents) % alignment))
