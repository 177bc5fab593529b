"""Emitting the loads and stores of a schedule's buffers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from specnn_runtime._kernels.half import emit_narrow, emit_widen
from specnn_runtime._kernels.wide import fetch_ahead
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Memory, first_lanes
from specnn_runtime._native.vector.types import VectorType


@dataclass(frozen=True)
class Span:
    """A vector's worth of positions on one axis, or only the first `count` of them."""

    axis: str | None
    lanes: int
    count: Any = None


@dataclass(frozen=True)
class View:
    """A buffer in memory. Its last axis is contiguous, with the `parts` of each position side by side."""

    memory: Memory
    origin: Any
    strides: Mapping[str, Any]
    parts: int = 1
    # Whether it is likely to be in main memory rather than in cache.
    streams: bool = False
    # Whether it holds the bits of 16-bit floats, which are loaded and stored as float32.
    is_half: bool = False

    def element(self, indices: Mapping[str, Any], part: int = 0) -> Lanes:
        """Load one element, as a vector of one lane."""
        index = self.memory.builder.add(self._index(indices, None), INT64(part))
        blank = Lanes(self.memory.builder, VectorType(self.memory.vector.dtype, 1), None)
        return self._widened(blank.filled(self.memory.element(index)))

    def load(self, indices: Mapping[str, Any], span: Span, part: int = 0) -> Lanes:
        memory, index, mask = self._access(indices, span)
        return self._widened(memory.load(index, mask)).shuffle(
            None, range(part, span.lanes * self.parts, self.parts)
        )

    def store(self, indices: Mapping[str, Any], span: Span, parts: Sequence[Lanes]) -> None:
        memory, index, mask = self._access(indices, span)
        places = range(memory.vector.lanes)
        joined, *others = [part.shuffle(None, [place // self.parts for place in places]) for part in parts]
        for number, other in enumerate(others, 1):
            joined = joined.shuffle(
                other, [place + len(places) * (place % self.parts == number) for place in places]
            )
        memory.store(index, emit_narrow(joined, memory.vector.dtype) if self.is_half else joined, mask)

    def _widened(self, loaded: Lanes) -> Lanes:
        return emit_widen(loaded) if self.is_half else loaded

    def _access(self, indices: Mapping[str, Any], span: Span) -> tuple[Memory, Any, Lanes | None]:
        builder = self.memory.builder
        memory = replace(self.memory, vector=VectorType(self.memory.vector.dtype, span.lanes * self.parts))
        index = self._index(indices, span.axis)
        if span.count is not None:
            return (
                memory,
                index,
                first_lanes(builder, memory.vector, builder.mul(span.count, INT64(self.parts))),
            )
        if self.streams:
            fetch_ahead(memory, index)
        return memory, index, None

    def _index(self, indices: Mapping[str, Any], contiguous: str | None) -> Any:
        builder, index = self.memory.builder, self.origin
        for axis, stride in self.strides.items():
            index = builder.add(
                index, builder.mul(indices[axis], INT64(self.parts) if axis == contiguous else stride)
            )
        return index
