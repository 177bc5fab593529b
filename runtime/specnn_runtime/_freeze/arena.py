"""Placing every buffer in one block of memory, where buffers that are never alive together overlap."""

import math
from dataclasses import dataclass

from specnn_runtime._freeze.graph import Buffer, Call, Graph, Value, buffers_of
from specnn_runtime._operators.padding import pad
from specnn_runtime._operators.tensor.joining import cat

_CACHE_LINE = 64


@dataclass(eq=False)
class _Slot:
    """Memory that is in use from the call numbered `first` to the one numbered `last`."""

    nbytes: int
    first: int
    last: int
    offset: int = 0
    parent: "_Slot | None" = None  # the slot that the offset counts from

    @property
    def address(self) -> int:
        return self.offset + (self.parent.address if self.parent else 0)


def _donor(call: Call) -> Buffer | None:
    """Return the buffer that the call would best overwrite with its result: the one it adds to."""
    residual = call.residual
    if isinstance(residual, Value) and residual.is_whole and call.reads.count(residual.buffer) == 1:
        return residual.buffer
    return None


def _parts(call: Call) -> list[Value]:
    """Return the inputs, if the result is nothing but their bytes one after another."""
    output, parts = (
        call.outputs[0],
        [part for part in call.inputs if isinstance(part, Value) and part.is_whole],
    )
    if (
        call.op not in (cat, pad)
        or call.in_place
        or not isinstance(output, Value)
        or len(parts) < len(call.inputs)
    ):
        return []
    if call.op is pad:
        return [] if any(map(any, call.settings["margins"])) else parts
    are_aligned = all(part.buffer.nbytes % _CACHE_LINE == 0 and part.dtype == output.dtype for part in parts)
    return parts if are_aligned and math.prod(output.shape[: call.settings["axis"]]) == 1 else []


def _nest(graph: Graph, slots: dict[Buffer, _Slot]) -> set[Call]:
    """Have parts computed where they are to be joined, and return the calls that become needless."""
    last_write = {slots[buffer]: index for index, call in enumerate(graph.calls) for buffer in call.writes}
    needless = set()
    for index, call in enumerate(graph.calls):
        parts = [slots[part.buffer] for part in _parts(call)]
        if not parts or len(set(parts)) < len(parts) or any(part.parent for part in parts):
            continue
        whole, offset = slots[call.writes[0]], 0
        if any(last_write.get(slot, 0) > index for slot in (whole, *parts)):
            continue
        for part in parts:
            part.parent, part.offset, offset = whole, offset, offset + part.nbytes
            whole.first, whole.last = min(whole.first, part.first), max(whole.last, part.last)
        needless.add(call)
    return needless


def place_buffers(graph: Graph) -> tuple[dict[Buffer, int], int, set[Call]]:
    """Return each buffer's offset, the arena's size, and the calls that the placing makes needless."""
    last_use = {
        buffer: index for index, call in enumerate(graph.calls) for buffer in call.reads + call.writes
    }
    last_use |= dict.fromkeys(buffers_of(*graph.outputs), len(graph.calls))
    slots = {
        value.buffer: _Slot(value.buffer.nbytes, -1, last_use.get(value.buffer, -1)) for value in graph.inputs
    }
    for index, call in enumerate(graph.calls):
        for buffer in call.writes:
            if buffer not in slots:
                donor = _donor(call)
                inherits = donor is not None and last_use[donor] == index
                slots[buffer] = slots[donor] if donor and inherits else _Slot(buffer.nbytes, index, index)
                slots[buffer].last = last_use[buffer]

    needless = _nest(graph, slots)

    # Largest first, each in the lowest gap among those that it is alive with.
    placed: list[_Slot] = []
    outermost = dict.fromkeys(slot for slot in slots.values() if not slot.parent)
    for slot in sorted(outermost, key=lambda slot: -slot.nbytes):
        neighbours = [other for other in placed if other.first <= slot.last and slot.first <= other.last]
        for other in sorted(neighbours, key=lambda other: other.offset):
            if slot.offset + slot.nbytes <= other.offset:
                break
            slot.offset = max(slot.offset, -(-(other.offset + other.nbytes) // _CACHE_LINE) * _CACHE_LINE)
        placed.append(slot)
    size = max((slot.offset + slot.nbytes for slot in placed), default=0)
    return {buffer: slot.address for buffer, slot in slots.items()}, size, needless
