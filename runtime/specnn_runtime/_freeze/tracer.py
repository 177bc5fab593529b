"""Recording what a model does with its inputs, and refusing what a recording would get wrong."""

import sys
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from specnn_runtime._freeze.graph import Buffer, Call, Constant, Operand, Value, buffers_of, copy
from specnn_runtime._native import Array
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor.tensor import Tensor

_OWN_PACKAGES = ("specnn", "specnn_runtime")
_WORTH_FREEING = 4 * 2**20


class _Home(NamedTuple):
    """Where a buffer lay while it was traced. Holding the array itself would keep every activation alive."""

    buffer: Buffer
    address: int
    owner: weakref.ref[Array]


def _owner(array: Array) -> Array:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _array(value: Any) -> Array:
    return value._array if isinstance(value, Tensor) else np.asarray(value)


def _place() -> str:
    frame: Any = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _OWN_PACKAGES:
        frame = frame.f_back
    return f"{frame.f_code.co_qualname} at {frame.f_code.co_filename}:{frame.f_lineno}"


class Tracer:
    """Listens to dispatch. Calls on constants alone have already been computed, so they are not recorded."""

    def __init__(self, state: Iterable[Array], earlier: "Tracer | None" = None) -> None:
        self.calls: list[Call] = []
        self.places: list[str] = []
        # Kept, in case the model catches it.
        self.refusal: RuntimeError | None = None
        self._state = {id(owner): owner for owner in map(_owner, state)}
        self._homes: dict[int, _Home] = {}
        self._buffers = 0
        self._earlier = earlier

    def adopt(self, array: Array) -> Value:
        """Make a new buffer of the memory under `array`."""
        low, high = np.lib.array_utils.byte_bounds(array)
        buffer = Buffer(self._buffers, high - low if array.size else 0)
        self._buffers += 1
        self._settle(array, buffer, low)
        value = self.operand(array)
        assert isinstance(value, Value)
        return value

    def operand(self, value: Any) -> Operand:
        if value is None:
            return None
        array = _array(value)
        if home := self._home(array):
            offset = _address(array) - home.address if array.size else 0
            is_whole = array.flags.c_contiguous and array.nbytes == home.buffer.nbytes
            return Value(home.buffer, offset, array.shape, array.strides, array.dtype, is_whole)
        if self._earlier and self._earlier._home(array):
            self._refuse("uses a tensor that was kept from the call before")
        if id(_owner(array)) in self._state:
            return Constant(array, (_address(array), array.shape, array.strides, array.dtype))
        return Constant(array.copy())

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        for target in (into, *self._mutated(op, inputs)):
            if target is None:
                continue
            owner = _owner(_array(target))
            if id(owner) in self._state:
                self._refuse(f"changes a parameter or a buffer, through {op.name}")
            if not self._home(owner) and self._varies(op, inputs, settings):
                # A constant such as `zeros(...)` is about to be written with values that vary.
                before = self.operand(owner)
                self._append(Call(copy, (before,), {}, (self.adopt(owner),)))

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        if op.view and (home := self._home(_array(inputs[0]))):
            self._settle(result._array, home.buffer, home.address)
            return
        if not self._varies(op, (*inputs, into), settings):
            return
        operands = tuple(map(self.operand, inputs))
        results = result if isinstance(result, tuple) else (result,)
        outputs = tuple(self._output(op, tensor, tensor is into) for tensor in results)
        mutated = buffers_of(*self._mutated(op, operands))
        self._append(Call(op, operands, settings, outputs, in_place=into is not None, mutated=mutated))

    def read_out(self, tensor: Any, how: str) -> None:
        array = _array(tensor)
        if self._home(array) or (self._earlier and self._earlier._home(array)):
            self._refuse(f"reads a tensor's values through {how}, so what it does next may depend on them")

    def _output(self, op: Operator, tensor: Any, existed: bool) -> Operand:
        if tensor is None or existed:
            return self.operand(tensor)
        if self._home(tensor._array) or id(_owner(tensor._array)) in self._state:
            # The operator handed back memory that is already in use, which the plan must not share.
            tensor._array = tensor._array.copy()
        return self.adopt(tensor._array)

    def _varies(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any]) -> bool:
        arrays = [_array(value) for value in inputs if value is not None]
        if self._earlier and any(map(self._earlier._home, arrays)):
            self._refuse("uses a tensor that was kept from the call before")
        return op.random or "generator" in settings or any(map(self._home, arrays))

    def _mutated(self, op: Operator, inputs: tuple[Any, ...]) -> list[Any]:
        return [value for name, value in zip(op.inputs, inputs, strict=False) if name in op.mutates]

    def _append(self, call: Call) -> None:
        # The arena will take the place of the memory that tracing uses, so little is kept for later.
        if sum(buffer.nbytes for buffer in call.writes) >= _WORTH_FREEING:
            empty_cache()
        self.calls.append(call)
        self.places.append(_place())

    def _settle(self, array: Array, buffer: Buffer, address: int) -> None:
        owner = _owner(array)
        self._homes[id(owner)] = _Home(buffer, address, weakref.ref(owner))

    def _home(self, array: Array) -> _Home | None:
        owner = _owner(array)
        home = self._homes.get(id(owner))
        return home if home and home.owner() is owner else None

    def _refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or RuntimeError(f"freeze: {_place()} {reason}; a plan cannot follow that")
        raise self.refusal
