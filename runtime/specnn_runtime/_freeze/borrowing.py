"""Using large arguments where they lie. Copying a key-value cache in and out would cost more than the plan.

Launches are bound to a place in the arena as for any other input. Before each run, the addresses that point
into that place are changed to point into the caller's array.
"""

from collections.abc import Sequence

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.memory import address_of
from specnn_runtime._native import Array

_WORTH_BORROWING = 16 * 1024


def borrowable(calls: Sequence[Call], written: Sequence[int], may_write: bool) -> list[int]:
    """Return the places of the inputs that need no copy. The calls run from GIVEN to RETURN."""
    given, *steps, returned = calls
    # A call that Winograd leaves in doubt is run again, and must then find its arguments as they were.
    may_write &= not any(call.op is Op.PRODUCT and call.settings["product"].geometry for call in steps)
    barred = {buffer for call in steps if not (may_write and call.op is Op.PUT) for buffer in call.writes}
    own = [given.outputs[place] for place in written]
    barred |= {value.buffer for n, value in enumerate(returned.inputs) if own[n : n + 1] != [value]}
    return [
        place
        for place, value in enumerate(given.outputs)
        if value.buffer.nbytes >= _WORTH_BORROWING and value.is_whole and value.buffer not in barred
    ]


class Relocations:
    """Where some tables of 64-bit words hold addresses within some arrays, which lie apart."""

    def __init__(self, tables: Sequence[Array], homes: Sequence[Array]) -> None:
        starts = np.array([home.ctypes.data for home in homes], np.int64)
        sizes, order = np.array([home.nbytes for home in homes], np.int64), np.argsort(starts)
        self._entries = []
        for table in tables if homes else ():
            owners = order[np.searchsorted(starts[order], table, "right") - 1]
            offsets = table - starts[owners]
            [found] = np.nonzero((offsets >= 0) & (offsets < sizes[owners]))
            if found.size:
                self._entries.append((table, found, owners[found], offsets[found]))

    def point_at(self, arrays: Sequence[Array]) -> None:
        """The caller keeps the arrays alive. They are laid out as the first ones were."""
        if self._entries:
            starts = np.array([*map(address_of, arrays)], np.int64)
            for table, found, owners, offsets in self._entries:
                table[found] = starts[owners] + offsets
