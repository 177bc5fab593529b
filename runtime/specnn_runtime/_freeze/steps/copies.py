"""The launches of calls that only move values."""

from collections.abc import Sequence

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.steps.memory import Launches, Memory
from specnn_runtime._freeze.values import Value
from specnn_runtime._operators.large.copying import copy_launch


def copies(pairs: Sequence[tuple[Value, Value]], memory: Memory) -> Launches:
    arrays = [(memory.locate(source), memory.locate(target)) for source, target in pairs if target.size]
    moving = [(one, other) for one, other in arrays if one.__array_interface__ != other.__array_interface__]
    launches = [copy_launch(target, source) for source, target in moving]
    return None if None in launches else [*filter(None, launches)]


def copy(call: Call, memory: Memory) -> Launches:
    return copies([(call.inputs[0], call.outputs[0])], memory)


def roll(call: Call, memory: Memory) -> Launches:
    """Along each axis, the two ends trade places."""
    [source], [target] = call.inputs, call.outputs
    pairs = [(source, target)]
    for axis, size in enumerate(source.shape if source.size else ()):
        shifts = zip(call.settings["shifts"], call.settings["axes"], strict=True)
        if shift := sum(shift for shift, along in shifts if along % len(source.shape) == axis) % size:
            runs = (0, shift, size - shift), (size - shift, 0, shift)
            pairs = [(a.sliced(axis, at, n), b.sliced(axis, to, n)) for a, b in pairs for at, to, n in runs]
    return copies(pairs, memory) if source.buffer is not target.buffer else None


def parts_of(call: Call) -> list[tuple[Value, Value]]:
    """Return each input of a `cat` with its place in the result."""
    axis, start, parts = call.settings["axis"], 0, []
    for part in call.inputs:
        parts.append((part, call.outputs[0].sliced(axis, start, part.shape[axis])))
        start += part.shape[axis]
    return parts


def cat(call: Call, memory: Memory) -> Launches:
    [target] = call.outputs
    is_plain = all(part.dtype == target.dtype and part.buffer is not target.buffer for part in call.inputs)
    return copies(parts_of(call), memory) if is_plain else None
