"""Ways to spoil an attempt. Each fault has a kind, a description, and the values that it changes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

import specnn
from support.attempts import Verbatim, built

# None of these fits in any address space, so a missing check cannot fill the memory.
HUGE = (2**48, 2**62, 2**63 - 1, 2**63, 2**64, -(2**63))


class Fault(NamedTuple):
    kind: str
    text: str
    changes: dict  # By part of the attempt, and then by name.

    def __repr__(self):
        return self.text

    def __and__(self, other):
        changes = {part: self.changes.get(part, {}) | new for part, new in other.changes.items()}
        return Fault("pair", f"{self} and {other}", self.changes | changes)

    def applied(self, attempt):
        return replace(attempt, **{part: getattr(attempt, part) | new for part, new in self.changes.items()})


def faults_of(attempt):
    parts = {"inputs": attempt.inputs, "options": attempt.options}
    if attempt.is_module:
        parts["replaced"] = {name: t.numpy() for name, t in built(specnn, attempt).state_dict().items()}
    for part, values in parts.items():
        for name, value in values.items():
            for kind, how, spoilt in _spoilt(value):
                unassignable = part == "replaced" and kind in ("type", "index") and spoilt is not None
                if part == "inputs" or not (isinstance(spoilt, Verbatim) or unassignable):
                    yield Fault(kind, f"{part}: {name} {how}", {part: {name: spoilt}})
    yield from _together(attempt.inputs)


def _together(inputs):
    """Faults that the inputs share, so that they get past the checks that compare one with another."""
    arrays = {name: value for name, value in inputs.items() if isinstance(value, np.ndarray)}
    for size in sorted({size for array in arrays.values() for size in array.shape}):
        for new in (0, 1):
            resized = {n: _resized(a, [new if s == size else s for s in a.shape]) for n, a in arrays.items()}
            yield Fault(
                "shape" if new else "empty", f"every axis of {size} becomes {new}", {"inputs": resized}
            )
    for shape in ((), (0,)):
        resized = {name: _resized(array, shape) for name, array in arrays.items()}
        yield Fault("shape", f"every input has shape {shape}", {"inputs": resized})
    for dtype in ("float16", "float64", "int64", "uint8", "bool"):
        cast = {name: array.astype(dtype) for name, array in arrays.items() if array.dtype.kind == "f"}
        yield Fault("dtype", f"every float input is {dtype}", {"inputs": cast})


def _spoilt(value):
    if isinstance(value, np.ndarray):
        yield from _spoilt_array(value)
    elif isinstance(value, tuple) and value:
        yield "value", "loses an item", value[:-1]
        yield "value", "gains an item", value + value[-1:]
        yield "value", "is empty", ()
        if not isinstance(value[0], np.ndarray):
            yield "spelling", "is a list", list(value)
        for place in {0, len(value) - 1}:
            for kind, how, item in _spoilt(value[place]):
                yield kind, f"[{place}] {how}", (*value[:place], item, *value[place + 1 :])
    else:
        yield from ((kind, f"= {new!r}", new) for kind, new in _spoilt_setting(value))
    if not isinstance(value, bool):
        yield from (
            ("type", f"= {new!r}", new) for new in (None, "text", 1.5) if type(new) is not type(value)
        )


def _spoilt_setting(value):
    if isinstance(value, bool):
        yield from (("value", not value), ("type", None), ("type", 2))
    elif isinstance(value, int) or value is None:
        yield from (("value", n) for n in sorted({-7, -1, 0, 1, (value or 1) + 1, 7, 20} - {value}))
        yield from (("huge", n) for n in HUGE)
        yield from (("type", ()), ("type", (1, 1, 1, 1)))
        if value is not None:
            yield "spelling", np.int32(value)
    elif isinstance(value, float):
        yield from (("value", x) for x in (-1.5, 0.0, 1.0, 2, 2.5))
        yield from (("nan", x) for x in (np.nan, np.inf, -np.inf, 1e300))
        yield from (("spelling", np.float32(value)), ("huge", 2**64))
    elif isinstance(value, str):
        yield from (("value", "wrong"), ("type", 1))


def _resized(array, shape):
    return np.resize(array, shape) if array.size else np.zeros(shape, array.dtype)


def _spoilt_array(array):
    shape = array.shape
    shapes = {(), shape[1:], shape[:-1], (1, *shape), (*shape, 1), (2, 2, *shape), (array.size,), shape[::-1]}
    for axis, size in enumerate(shape):
        shapes |= {(*shape[:axis], new, *shape[axis + 1 :]) for new in (0, 1, max(size - 1, 0), size + 1)}
    for new in sorted(shapes - {shape}):
        yield "empty" if 0 in new else "shape", f"has shape {new}", _resized(array, new)
    for axis in range(1, len(shape)):
        new = (0, *[HUGE[0] if i == axis else shape[i] for i in range(1, len(shape))])
        yield "huge", f"has shape {new}", np.empty(new, array.dtype)
    for dtype in ("float16", "float32", "float64", "int64", "int32", "uint8", "bool"):
        if dtype != array.dtype:
            yield "dtype", f"is {dtype}", array.astype(dtype)
    if array.size and array.dtype.kind in "fi":
        floats = array.dtype.kind == "f"
        limits = () if floats else (np.iinfo(array.dtype).min, np.iinfo(array.dtype).max)
        for number in (np.nan, np.inf, -np.inf) if floats else (-1, array.max() + 1, 1000, *limits):
            for where, place in (("first", 0), ("last", -1), ("all", slice(None))):
                changed = array.copy()
                changed.reshape(-1)[place] = number
                yield "nan" if floats else "index", f"has {number} {where}", changed
    yield from (("layout", f"is {how}", Verbatim(laid)) for how, laid in _layouts(array).items())


def _layouts(array):
    unaligned = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    layouts = {
        "read-only": np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape),
        "big-endian": array.astype(array.dtype.newbyteorder(">")),
        "unaligned": unaligned,
        "strided": np.stack([array, array], -1)[..., 0],
    }
    if array.ndim and array.size:
        layouts["reversed"] = np.flip(np.flip(array).copy())
        layouts["broadcast"] = np.broadcast_to(array[:1].copy(), array.shape)
    if array.ndim > 1:
        layouts["channels-last"] = np.moveaxis(np.moveaxis(array, 1, -1).copy(), -1, 1)
    return layouts
