"""Bound plans as data that holds no address, but says where each one goes.

A plan is bound twice. An array that lies in the same place both times is one that all calls share, so nothing
writes to it, and it goes into the weights file. Any other belongs to a call's workspace, which is the arena
and then a section for each plan: its frames and tables, and after those its scratch memory.
"""

import ctypes
import hashlib
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from specnn_runtime._export.binding import Binding, NotNativeError, Step
from specnn_runtime._export.frames import WORD, compiled_for, leaves
from specnn_runtime._export.objects import Objects
from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.memory import address_of
from specnn_runtime._kernels.formula.schedule import identities_of
from specnn_runtime._native import Array
from specnn_runtime._native.launcher import is_worth_sharing
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.routines import routines

LINE, _MALLOC_ALIGNMENT = 64, 16

Span = tuple[int, int]


class Space(IntEnum):
    """What an offset counts from. That of CODE is a function's number, and tensor n is TENSOR + n."""

    WEIGHTS = 0
    ARENA = 1
    SECTION = 2
    CODE = 3
    TENSOR = 4


class Relocation(NamedTuple):
    word: int  # of the section
    space: int
    offset: int


class Posting(NamedTuple):
    """A launch, as the library posts it."""

    task: int
    frame: int  # a word of the section
    items: int
    is_shared: bool
    doubt: str  # the status, should it leave the result in doubt
    step: str


class Section(NamedTuple):
    words: Array
    nbytes: int
    relocations: list[Relocation]
    postings: list[Posting]


def aligned(nbytes: int) -> int:
    return -(-nbytes // LINE) * LINE


def _bytes(span: Span) -> Array:
    return np.ctypeslib.as_array((ctypes.c_uint8 * (span[1] - span[0])).from_address(span[0]))


def _merged(arrays: Iterable[Array]) -> list[Span]:
    spans: list[Span] = []
    for low, high in sorted({byte_bounds(array) for array in arrays if array.size}):
        if spans and low < spans[-1][1]:
            low, high = spans[-1][0], max(high, spans.pop()[1])
        spans.append((low, high))
    return spans


def _mapped_memory() -> list[Span]:
    ranges = (line.split()[0].split(b"-") for line in Path("/proc/self/maps").read_bytes().splitlines())
    return [(int(low, 16), int(high, 16)) for low, high in ranges]


class _Places:
    """Where spans of this process's memory go."""

    def __init__(self, places: dict[Span, tuple[int, int]]) -> None:
        self._places, self._spans = places, sorted(places)

    def find(self, address: int) -> tuple[int, int] | None:
        """Return the space and the offset."""
        after = bisect_right(self._spans, address, key=lambda span: span[0])
        if not after or address >= (span := self._spans[after - 1])[1]:
            return None
        space, offset = self._places[span]
        return space, offset + address - span[0]


class _Reach(NamedTuple):
    """The arrays outside the arena that a binding's launches use, and where in it they lie."""

    shared: list[Array]
    own: list[Array]
    scratch: list[Array]


def _launches(binding: Binding) -> Iterator[tuple[Step, Launch]]:
    return ((step, launch) for step in binding.steps for launch in step.launches)


def _fixed_places(binding: Binding) -> dict[Span, tuple[int, int]]:
    tensors = {byte_bounds(t): (Space.TENSOR + n, 0) for n, t in enumerate(binding.tensors) if t.size}
    return {byte_bounds(binding.block): (Space.ARENA, 0), **tensors}


def _reach(binding: Binding, again: Binding) -> _Reach:
    reach, fixed, named = _Reach([], [], []), _Places(_fixed_places(binding)), set()
    for (_, launch), (_, twin) in zip(_launches(binding), _launches(again), strict=True):
        for array, other in zip(leaves(launch.args), leaves(twin.args), strict=True):
            if isinstance(array, np.ndarray) and not fixed.find(address_of(array)):
                (reach.shared if address_of(array) == address_of(other) else reach.own).append(array)
        reach.scratch.extend(launch.keeps or ())
        if launch.addresses is not None:
            reach.own.append(launch.addresses)
            named.update(launch.addresses.tolist())
    constants = (array for array in binding.located if not fixed.find(address_of(array)))
    reach.shared.extend(array for array in constants if address_of(array) in named)
    return reach


class Weights:
    """The arrays that all calls share, each stored once."""

    def __init__(self, arrays: list[Array]) -> None:
        self._arrays, self.nbytes = arrays, LINE
        self.places: dict[Span, tuple[int, int]] = {}
        # By the digest of its contents and its misalignment, each span's offset in the file.
        self._stored: dict[tuple[bytes, int], tuple[int, Span]] = {}
        # In the order of their use, which does not depend on where they happen to lie.
        merged = _merged(arrays)
        spans = _Places({span: (n, 0) for n, span in enumerate(merged)})
        used = dict.fromkeys(place[0] for array in arrays if (place := spans.find(address_of(array))))
        for span in map(merged.__getitem__, used):
            key = hashlib.sha256(_bytes(span).data).digest(), span[0] % _MALLOC_ALIGNMENT
            if key not in self._stored:
                self._stored[key] = self.nbytes + key[1], span
                self.nbytes += aligned(key[1] + span[1] - span[0])
            self.places[span] = Space.WEIGHTS, self._stored[key][0]
        self.digest = hashlib.sha256(repr([*self._stored]).encode()).digest()

    def write(self, file: BinaryIO, heading: bytes) -> None:
        """The first cache line is left for the heading."""
        file.write(heading)
        for offset, span in self._stored.values():
            file.seek(offset)
            file.write(_bytes(span).data)
        file.truncate(self.nbytes)


class _SectionWriter:
    def __init__(self, binding: Binding, reach: _Reach, weights: Weights, objects: Objects) -> None:
        self._objects, self._mapped = objects, _Places(dict.fromkeys(_mapped_memory(), (0, 0)))
        self._contents, self._relocations = bytearray(), dict[int, Relocation]()
        self._known = {address_of(array) for array in (*binding.located, *reach.scratch) if array.size}
        self._launches = [
            (step, launch, *self._compiled(step, launch)) for step, launch in _launches(binding)
        ]
        places = weights.places | _fixed_places(binding)
        scratch = _Places(dict.fromkeys(_merged(reach.scratch), (0, 0)))
        tables = [array for array in reach.own if not scratch.find(address_of(array))]
        for span in _merged(tables):
            self._contents += bytes(-len(self._contents) % (LINE if span[1] - span[0] > LINE else WORD))
            places[span] = Space.SECTION, len(self._contents)
            self._contents += _bytes(span).data
        self._contents += bytes(-len(self._contents) % WORD)
        self._nbytes = aligned(len(self._contents) + sum(len(frame.contents) for *_, frame in self._launches))
        for span in _merged(reach.scratch):
            places[span] = Space.SECTION, self._nbytes
            self._nbytes += aligned(span[1] - span[0])
        self._places = _Places(places)

    def section(self) -> Section:
        postings = [self._posting(*launch) for launch in self._launches]
        words = np.frombuffer(self._contents, np.uint64).copy()
        words[[*self._relocations]] = 0
        return Section(words, self._nbytes, sorted(self._relocations.values()), postings)

    def _compiled(self, step: Step, launch: Launch) -> tuple[int, Any]:
        try:
            kernel, frame = compiled_for(launch)
            return self._objects.task(kernel), frame
        except TypeError as error:
            raise NotNativeError(step.call, str(error)) from None

    def _posting(self, step: Step, launch: Launch, task: int, frame: Any) -> Posting:
        start, table = len(self._contents), launch.addresses
        self._contents += frame.contents
        identities = () if table is None else identities_of(table)
        for offset, value in frame.fields:
            if isinstance(value, np.ndarray):
                self._relocate(start + offset, *(self._place(address_of(value)) if value.size else (0, 0)))
            elif value in routines:
                self._relocate(start + offset, Space.CODE, self._objects.routine(routines[value]))
            elif table is not None and value in identities:
                self._relocate(start + offset, Space.SECTION, self._offset(table) + value - address_of(table))
            elif isinstance(value, int | np.integer):
                self._require_no_address(step, int(value))
        if table is not None:
            for index, entry in enumerate(table.tolist()):
                if entry in self._known:
                    self._relocate(self._offset(table) + index * WORD, *self._place(entry))
                else:
                    self._require_no_address(step, entry)
        shares = is_worth_sharing(launch.count, launch.work)
        return Posting(task, start // WORD, launch.count, shares, *_described(step.call))

    def _require_no_address(self, step: Step, number: int) -> None:
        """Small numbers may be sizes, wherever the heap lies."""
        if number >= 2**32 and self._mapped.find(number):
            raise NotNativeError(step.call, "its kernel takes an address in this process for a number")

    def _place(self, address: int) -> tuple[int, int]:
        place = self._places.find(address)
        assert place is not None
        return place

    def _offset(self, table: Array) -> int:
        return self._place(address_of(table))[1]

    def _relocate(self, at: int, space: int, offset: int) -> None:
        self._relocations[at // WORD] = Relocation(at // WORD, int(space), offset)


def _described(call: Call | None) -> tuple[str, str]:
    """Return the status if a step sets the doubt, and its name. Only products and indexing do."""
    status = "NOT_FINITE" if call and call.op is Op.PRODUCT else "BAD_INDEX"
    return status, " + ".join(call.names) if call else "copy"


def lay_out(pairs: Sequence[tuple[Binding, Binding]], objects: Objects) -> tuple[Weights, list[Section]]:
    """Each pair is two bindings of one plan."""
    reaches = [_reach(*pair) for pair in pairs]
    weights = Weights([array for reach in reaches for array in reach.shared])
    writers = (
        _SectionWriter(pair[0], reach, weights, objects) for pair, reach in zip(pairs, reaches, strict=True)
    )
    return weights, [writer.section() for writer in writers]
