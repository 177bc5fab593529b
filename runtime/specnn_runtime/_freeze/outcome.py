"""All that a call of a model leaves behind, as data, and giving that to the caller of a plan."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.memory import address_of
from specnn_runtime._freeze.structure import Flattened, rebuild, refill
from specnn_runtime._freeze.values import Buffer, Value, dense_strides
from specnn_runtime._kernels.layouts import Shape, memory_of
from specnn_runtime._native import Array
from specnn_runtime._tensor import Tensor


class Output(NamedTuple):
    """A new tensor's array, as a view of one of the plan's outputs, or else of one of its arguments."""

    place: int
    offset: int
    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]
    is_argument: bool = False

    def within(self, base: Array) -> Array:
        if (base.shape, base.strides, base.dtype, 0) == (self.shape, self.strides, self.dtype, self.offset):
            return base
        low, high = np.lib.array_utils.byte_bounds(base)
        backwards = tuple([axis for axis, step in enumerate(base.strides) if step < 0])
        forwards = np.flip(base, backwards) if backwards else base
        memory = memory_of(forwards, (high - low) // base.itemsize)
        return np.ndarray(self.shape, self.dtype, memory, address_of(base) - low + self.offset, self.strides)


class Outcome(NamedTuple):
    result: Hashable  # its description
    outputs: tuple[Output, ...]
    # The places of the arguments' arrays that the model writes to.
    written: tuple[int, ...]
    # The place and the description of each list, dict or object among the arguments that the model changes.
    edits: tuple[tuple[int, Hashable], ...]

    def arrays(self, copies: Sequence[Array], arguments: Flattened) -> list[Array]:
        """Return each new tensor's array, from copies of what the plan returns."""
        return [
            out.within((arguments.arrays if out.is_argument else copies)[out.place]) for out in self.outputs
        ]

    def delivered(self, arrays: Sequence[Array], arguments: Flattened, made: list[Any] | None = None) -> Any:
        """Change the arguments as the model would, and return its result. `made` gets the new objects."""
        remaining, known = iter(arrays), [*arguments.objects]
        result = rebuild(self.result, remaining, known)
        for place, description in self.edits:
            refill(known[place], description, remaining, known)
        if made is not None:
            made += known[len(arguments.objects) :]
        if self.written:
            holders = [holder for holder in arguments.objects if isinstance(holder, Tensor | np.ndarray)]
            for holder in map(holders.__getitem__, self.written):
                if isinstance(holder, Tensor):
                    holder._bump_version()
        return result


def separate(values: Sequence[Value]) -> tuple[list[Value], list[Output]]:
    """Return what a plan copies out and the outputs in it, where each is contiguous and on its own."""
    return [*values], [
        Output(place, 0, value.shape, dense_strides(value.shape, value.dtype), value.dtype)
        for place, value in enumerate(values)
    ]


def as_laid_out(values: Sequence[Value], inputs: Sequence[Value]) -> tuple[list[Value], list[Output]]:
    """Do `separate`, but keep the order of axes in memory, and what shares memory with what."""
    arguments = {value.buffer: place for place, value in enumerate(inputs)}
    counts = Counter(value.buffer for value in values)
    shared: dict[Buffer, int] = {}
    returned: list[Value] = []
    outputs = []
    for value in values:
        buffer, place = value.buffer, len(returned)
        if value.size and buffer in arguments:
            offset = value.offset - inputs[arguments[buffer]].offset
            outputs.append(Output(arguments[buffer], offset, *value[2:], is_argument=True))
        elif value.size and counts[buffer] > 1:
            if shared.setdefault(buffer, place) == place:
                returned.append(Value(buffer, 0, (buffer.nbytes,), (1,), np.dtype(np.uint8)))
            outputs.append(Output(shared[buffer], *value[1:]))
        else:
            order = value.order if value.is_whole else range(len(value.shape))
            returned.append(value.permuted(order))
            strides = value.strides if value.is_whole else dense_strides(value.shape, value.dtype)
            outputs.append(Output(place, 0, value.shape, strides, value.dtype))
    return returned, outputs
