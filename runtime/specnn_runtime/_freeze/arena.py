"""Placing every buffer in one block of memory, where buffers that are never alive together overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.rules.formulas import is_pointwise
from specnn_runtime._freeze.steps.copies import parts_of
from specnn_runtime._freeze.values import Buffer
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


def _donors(call: Call) -> list[Buffer]:
    """Return the buffers that the call could overwrite with its result, which then stays in cache."""
    if call.op is Op.PRODUCT:
        alike = call.inputs[1:2]
    elif call.op is Op.FORMULA and is_pointwise(call.settings["tree"]):
        alike = call.inputs
    else:
        return []
    [output] = call.outputs
    return [
        value.buffer
        for value in alike
        if value and value.is_whole and (value.steps, value.dtype) == (output.steps, output.dtype)
        if call.reads.count(value.buffer) == 1
    ]


def _nest(calls: Sequence[Call], slots: dict[Buffer, _Slot]) -> set[Call]:
    """Have parts computed where they are to be joined, and return the calls that become needless."""
    last_write = {slots[buffer]: index for index, call in enumerate(calls) for buffer in call.writes}
    needless = set()
    for index, call in enumerate(calls):
        if call.op is not cat or len(call.reads) < len(call.inputs):
            continue
        whole, pairs = slots[call.writes[0]], parts_of(call)
        parts = [slots[part.buffer] for part, _ in pairs]
        fits = all(
            part.is_whole and (part.steps, part.dtype) == (place.steps, place.dtype) for part, place in pairs
        )
        is_free = len({whole, *parts}) > len(parts) and not any(
            p.parent or p.last == len(calls) for p in parts
        )
        is_aligned = not any(place.offset % _CACHE_LINE for _, place in pairs)
        if not (fits and is_free and is_aligned) or any(last_write[slot] > index for slot in (whole, *parts)):
            continue
        for part, (_, place) in zip(parts, pairs, strict=True):
            part.parent, part.offset = whole, place.offset
            whole.first, whole.last = min(whole.first, part.first), max(whole.last, part.last)
        needless.add(call)
    return needless


def place_buffers(calls: Sequence[Call], apart: Sequence[Buffer]) -> tuple[dict[Buffer, int], int, set[Call]]:
    """Return each buffer's offset, the arena's size, and the calls that the placing makes needless.

    The inputs that are kept `apart` share their memory with nothing.
    """
    last_use = {buffer: index for index, call in enumerate(calls) for buffer in call.reads + call.writes}
    last_use |= dict.fromkeys(apart, len(calls))
    slots: dict[Buffer, _Slot] = {}
    for index, call in enumerate(calls):
        for buffer in call.writes:
            if buffer not in slots:
                dying = (slots[donor] for donor in _donors(call) if last_use[donor] == index)
                slots[buffer] = next(dying, None) or _Slot(buffer.nbytes, index, index)
                slots[buffer].last = last_use[buffer]

    needless = _nest(calls, slots)

    # Largest first, each in the lowest gap among those that it is alive with.
    alive: list[list[_Slot]] = [[] for _ in calls]
    outermost = dict.fromkeys(slot for slot in slots.values() if not slot.parent)
    for slot in sorted(outermost, key=lambda slot: -slot.nbytes):
        moments = alive[slot.first : slot.last + 1]
        for other in sorted(set().union(*moments), key=lambda other: other.offset):
            if slot.offset + slot.nbytes <= other.offset:
                break
            slot.offset = max(slot.offset, -(-(other.offset + other.nbytes) // _CACHE_LINE) * _CACHE_LINE)
        for moment in moments:
            moment.append(slot)
    size = max((slot.offset + slot.nbytes for slot in outermost), default=0)
    return {buffer: slot.address for buffer, slot in slots.items()}, size, needless
