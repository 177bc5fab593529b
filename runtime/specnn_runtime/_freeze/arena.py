"""Placing every buffer in one block of memory, where buffers that are never alive together overlap."""

from dataclasses import dataclass

from specnn_runtime._freeze.graph import Buffer, Call, Graph, Value, buffers_of

_CACHE_LINE = 64


@dataclass(eq=False)
class _Slot:
    """Memory that is in use from the call numbered `first` to the one numbered `last`."""

    nbytes: int
    first: int
    last: int
    offset: int = 0


def _donor(call: Call) -> Buffer | None:
    """Return the buffer that the call would best overwrite with its result: the one it adds to."""
    residual = call.residual
    if isinstance(residual, Value) and residual.is_whole and call.reads.count(residual.buffer) == 1:
        return residual.buffer
    return None


def place_buffers(graph: Graph) -> tuple[dict[Buffer, int], int]:
    """Return each buffer's offset, and the arena's size."""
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

    # Largest first, each in the lowest gap among those that it is alive with.
    placed: list[_Slot] = []
    for slot in sorted(dict.fromkeys(slots.values()), key=lambda slot: -slot.nbytes):
        neighbours = [other for other in placed if other.first <= slot.last and slot.first <= other.last]
        for other in sorted(neighbours, key=lambda other: other.offset):
            if slot.offset + slot.nbytes <= other.offset:
                break
            slot.offset = max(slot.offset, -(-(other.offset + other.nbytes) // _CACHE_LINE) * _CACHE_LINE)
        placed.append(slot)
    size = max((slot.offset + slot.nbytes for slot in placed), default=0)
    return {buffer: slot.offset for buffer, slot in slots.items()}, size
