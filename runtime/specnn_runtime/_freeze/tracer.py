"""Recording what a model does with its inputs, and refusing what a recording would get wrong.

Memory that depends on the inputs or on a draw has a home in a buffer, and every tensor on it is sealed. All
other memory is therefore constant, however it was computed.
"""

import sys
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from specnn_runtime._freeze.graph import Call, copy
from specnn_runtime._freeze.memory import MemoryMap, address_of, checksum, owner_of
from specnn_runtime._freeze.snapshot import Sighting
from specnn_runtime._freeze.values import Buffer, Value, constant
from specnn_runtime._kernels.convolution.switch import allows_winograd
from specnn_runtime._kernels.layouts import memory_of
from specnn_runtime._native import Array
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.convolution import convolution
from specnn_runtime._operators.tensor.creation import empty
from specnn_runtime._tensor import Generator, Parameter, Tensor, default_generator
from specnn_runtime._tensor.sealing import Sealed, Withheld, contents

_OWN_PACKAGES = ("specnn", "specnn_runtime")
_WORTH_FREEING = 4 * 2**20
_KEPT = "uses a tensor that was kept from the call before"


class _Home(NamedTuple):
    """Where a buffer lay while it was traced."""

    buffer: Buffer
    address: int


class Draws(NamedTuple):
    """A generator's stream, which seeding replaces, and its state before the trace first drew from it."""

    stream: np.random.Generator
    state: Any
    place: str


def _array(value: Any) -> Array:
    array: Array = contents(value._array if isinstance(value, Tensor) else value)
    return array


def is_own(frame: Any) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_PACKAGES


def _frames() -> tuple[Any, Any]:
    """Return the innermost frame of the model's own code, and the frame of ours that it called."""
    frame: Any = sys._getframe()
    called = frame
    while frame.f_back and is_own(frame):
        frame, called = frame.f_back, frame
    return frame, called


def frames_to_the_caller() -> int:
    """Return the `stacklevel` at which a warning points at the user's code."""
    frame, caller, count = sys._getframe(1), _frames()[0], 1
    while frame is not caller and frame.f_back:
        frame, count = frame.f_back, count + 1
    return count


def _is_tensor_function(frame: Any) -> bool:
    return bool(frame.f_globals["__name__"].startswith("specnn_runtime._tensor"))


def _place() -> str:
    frame, _ = _frames()
    return f"{frame.f_code.co_qualname} at {frame.f_code.co_filename}:{frame.f_lineno}"


class Tracer:
    """Listens to dispatch. Calls on constants alone have already been computed, so they are not recorded."""

    def __init__(
        self, state: Iterable[Array], earlier: "Tracer | None" = None, *, is_live: bool = False
    ) -> None:
        """`earlier` traced a call just like this one. A call that `is_live` must give its true result."""
        self.calls: list[Call] = []
        self.places: list[str] = []
        # The arguments' arrays, and what the plan is given: the same, unless a subclass changes the list.
        self.arguments: list[Value] = []
        self.inputs: list[Value] = []
        self.draws: dict[Generator, Draws] = {}
        # Constant memory that is not the model's state, and that NumPy may hold too.
        self.outer: MemoryMap[Sighting] = MemoryMap()
        self.was_noticed = False
        self.refusal: RuntimeError | None = None
        owners = [owner_of(array) for array in state if isinstance(array, np.ndarray)]  # not meta tensors
        self._state = {id(owner): owner for owner in owners}
        self._homes: MemoryMap[_Home] = MemoryMap()
        self._computed: MemoryMap[bool] = MemoryMap()
        self._state_read: MemoryMap[tuple[int, str]] = MemoryMap()
        self._tensors: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()
        self._buffers = 0
        self._earlier, self._is_live = earlier, is_live
        self._arrays: set[int] = set()
        self._thread = threading.get_ident()

    array_of = staticmethod(_array)

    def receive(self, arrays: Sequence[Array]) -> None:
        self.arguments = [*map(self.adopt, arrays)]
        self.inputs = [*self.arguments]

    def prepend(self, call: Call) -> None:
        self.calls.insert(0, call)
        self.places.insert(0, _place())

    def adopt(self, array: Array) -> Value:
        """Make a new buffer of the memory under `array`."""
        low, high = np.lib.array_utils.byte_bounds(array)
        self._homes[array] = _Home(Buffer(self._buffers, high - low if array.size else 0), low)
        self._buffers += 1
        value: Value = self.operand(array)
        return value

    def seal(self, tensor: Tensor, is_array: bool = False) -> None:
        """A tensor that `is_array` stands for an ndarray, and outlives the trace."""
        if is_array:
            self._arrays.add(id(tensor))
        self._tensors[id(tensor)] = tensor
        tensor._array = Sealed(_array(tensor), self._refuse_bypass)  # type: ignore[assignment]

    def finish(self) -> None:
        """Unseal the tensors, which the model or its hooks may have kept."""
        for tensor in [*self._tensors.values()]:
            tensor._array = _array(tensor)
        for owner, (before, place) in self._state_read.items():
            if checksum(owner) != before:
                self.note_refusal(place, "changes a parameter or a buffer, through NumPy")

    def undo_draws(self) -> None:
        for draws in self.draws.values():
            draws.stream.bit_generator.state = draws.state

    def lasting(self) -> list[tuple[Array, Sighting]]:
        """Return the memory that the earlier call used too. It has outlived a call, and so is a weight."""
        return [pair for pair in self.outer.items() if self._earlier and self._earlier.outer.get(pair[0])]

    def survivors(self) -> list[Tensor]:
        """Return the tensors that depend on the inputs and are still alive."""
        return [tensor for tensor in [*self._tensors.values()] if self._homes.get(tensor._array)]

    def place_of(self, tensor: Tensor) -> str:
        buffer = self.operand(tensor).buffer
        places = (place for call, place in zip(self.calls, self.places, strict=True) if buffer in call.writes)
        return next(places, "the model")

    def retired(self) -> "Tracer":
        """Keep only what the tracer of the next call asks. Results now belong to the caller."""
        self.calls, self.places, self._state = [], [], {}
        self._homes, self._computed = MemoryMap(), MemoryMap()
        return self

    def operand(self, value: Any) -> Any:
        """Return the Value of a tensor or an array, or None for None."""
        if value is None:
            return None
        array = _array(value)
        if home := self._homes.get(array):
            offset = address_of(array) - home.address if array.size else 0
            return Value(home.buffer, offset, array.shape, array.strides, array.dtype)
        self._note_constant(value)
        if id(owner_of(array)) not in self._state or not array.size or min(array.strides, default=0) < 0:
            return constant(array)
        low, high = np.lib.array_utils.byte_bounds(array)
        contents = memory_of(array, (high - low) // array.itemsize).view(np.uint8)
        return Value(Buffer(-1, high - low, contents, low), 0, array.shape, array.strides, array.dtype)

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        for generator in (default_generator if op.random else None, settings.get("generator")):
            if isinstance(generator, Generator):
                self._note_draw(generator)
        for target in (into, *self._mutated(op, inputs)):
            if not isinstance(_array(target), np.ndarray):
                continue
            owner = owner_of(_array(target))
            if id(owner) in self._state:
                self._refuse(f"changes a parameter or a buffer, through {op.name}")
            if self._is_live and self._earlier and self._earlier.outer.get(owner):
                self._refuse(f"changes a tensor outside the model, through {op.name}")
            if not self._homes.get(owner) and self._varies(op, (*inputs, into), settings):
                if self._is_live and self._is_exposed(owner):
                    self._refuse(f"writes to memory that other code may hold, through {op.name}")
                # A constant such as `zeros(...)` is about to be written with values that vary.
                before = self.operand(owner)
                self._append(copy(before, self.adopt(owner)))
                for tensor in [*self._tensors.values()]:
                    if owner_of(_array(tensor)) is owner:
                        self.seal(tensor)

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        results = result if isinstance(result, tuple) else (result,)
        tensors = [tensor for tensor in results if tensor is not None]
        if not self._arrays.isdisjoint(map(id, inputs)) and _is_tensor_function(_frames()[1]):
            self._refuse("computes with a NumPy array, whose methods are not a tensor's")
        if not self._varies(op, (*inputs, into), settings):
            for tensor in tensors:
                self._tensors[id(tensor)] = tensor
                if op is empty and type(tensor._array) is np.ndarray:
                    tensor._array[...] = 0  # Or else the traces would differ in what nobody reads.
                if not op.view and into is None:
                    self._computed[_array(tensor)] = True
            return
        if op.view and (home := self._homes.get(_array(inputs[0]))):
            self._homes[_array(result)] = home
        else:
            operands = tuple(map(self.operand, inputs))
            outputs = tuple(self._output(t, into is not None and n == 0) for n, t in enumerate(results))
            if op is convolution and not allows_winograd():
                settings = settings | {"exact": True}
            self._append(Call(op, operands, outputs, settings))
            if into is not None:
                self._spoil_if_exposed(_array(into))
        for tensor in tensors:
            self.seal(tensor)
            if (node := tensor._node) and (type(node.saved) is Withheld or node.saved):
                node.saved = Withheld(self._refuse_bypass)

    def read_out(self, tensor: Any, how: str) -> None:
        array = _array(tensor)
        if self._homes.get(array) or (self._earlier and self._earlier._homes.get(array)):
            self._refuse(f"reads a tensor's values through {how}, so what it does next may depend on them")
        self._computed[array] = False
        self._note_constant(tensor)
        if id(owner_of(array)) in self._state and not self._state_read.get(array):
            self._state_read[array] = (checksum(owner_of(array)), _place())

    def _output(self, tensor: Any, existed: bool) -> Any:
        if tensor is None or existed:
            return self.operand(tensor)
        array = tensor._array
        if self._homes.get(array) or self.outer.get(array) or id(owner_of(array)) in self._state:
            # The operator handed back memory that is already in use, which the plan must not share.
            tensor._array = array.copy()
        return self.adopt(tensor._array)

    def _varies(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any]) -> bool:
        varies = op.random or "generator" in settings
        for value in inputs:
            if isinstance(value, Tensor):
                self._tensors[id(value)] = value
            if isinstance(_array(value), np.ndarray):
                if self._homes.get(_array(value)):
                    varies = True
                else:
                    self._note_constant(value)
        return varies

    def _note_constant(self, value: Any) -> None:
        array = _array(value)
        if self._earlier and self._earlier._homes.get(array):
            self._refuse(_KEPT)
        if id(owner_of(array)) not in self._state and not self.outer.get(array):
            self.outer[array] = Sighting(
                _place(), weakref.ref(value) if isinstance(value, Parameter) else None
            )

    def _note_draw(self, generator: Generator) -> None:
        stream = generator._numpy
        if generator not in self.draws:
            self.draws[generator] = Draws(stream, stream.bit_generator.state, _place())
        first = self._earlier.draws.get(generator) if self._earlier else None
        if stream is not (first or self.draws[generator]).stream:
            self._refuse("draws from a generator that the model seeds or sets at every call")

    def _spoil_if_exposed(self, array: Array) -> None:
        """No seal covers a NumPy array on the same memory. If the model reads one, the traces now differ."""
        if self._earlier and not self._is_live and self._is_exposed(array):
            array[...] = array == 0 if array.dtype.kind in "biu" else array / 2 + 0.3

    def _is_exposed(self, array: Array) -> bool:
        return not self._computed.get(array) and bool(self.outer.get(array))

    def _mutated(self, op: Operator, inputs: tuple[Any, ...]) -> list[Any]:
        return [value for name, value in zip(op.inputs, inputs, strict=False) if name in op.mutates]

    def _append(self, call: Call) -> None:
        # The arena will take the place of the memory that tracing uses, so little is kept for later.
        if sum(buffer.nbytes for buffer in call.writes) >= _WORTH_FREEING:
            empty_cache()
        self.calls.append(call)
        self.places.append(_place())

    def _refuse_bypass(self) -> NoReturn:
        if threading.get_ident() != self._thread:
            self._refuse("uses a tensor that depends on the inputs in another thread")
        self._refuse(f"reads a tensor's values through {_frames()[1].f_code.co_name}(), which is not traced")

    def note_refusal(self, place: str, reason: str) -> RuntimeError:
        self.refusal = self.refusal or RuntimeError(f"freeze: {place} {reason}; a plan cannot follow that")
        return self.refusal

    def _refuse(self, reason: str) -> NoReturn:
        raise self.note_refusal(_place(), reason)
