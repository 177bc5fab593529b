"""Functions for compiled code whose bodies emit instructions and whose arguments differ in kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._native.cpu import CHECK_BOUNDS
from specnn_runtime._native.vector.emit import Lanes, as_lanes, call
from specnn_runtime._native.vector.types import VectorType, accepts, compiled_only, register, vector_like

INT32, INT64 = ir.IntType(32), ir.IntType(64)


@dataclass(frozen=True)
class Argument:
    """One argument of a primitive, with the readings that a primitive may ask of it."""

    context: Any
    builder: Any
    type: Any
    value: Any

    @property
    def integer(self) -> Any:
        return self.context.cast(self.builder, self.value, self.type, types.int64)

    @property
    def lanes(self) -> Lanes:
        return Lanes(self.builder, self.type, self.value)

    def lanes_of(self, wanted: VectorType) -> Lanes:
        return as_lanes(self.context, self.builder, self.value, self.type, wanted)

    @property
    def memory(self) -> "Memory":
        array = self.context.make_array(self.type)(self.context, self.builder, self.value)
        return Memory(self.context, self.builder, vector_like(self.type), array.data, array.nitems)


@dataclass(frozen=True)
class Memory:
    """A contiguous array, indexed flat. Every access passes through here, so checked mode sees them all."""

    context: Any
    builder: Any
    vector: VectorType
    data: Any
    size: Any

    def element(self, index: Any) -> Any:
        if CHECK_BOUNDS:
            self._fail_if(self.builder.icmp_unsigned(">=", index, self.size))
        return self.builder.load(self.builder.gep(self.data, [index]))

    def load(self, index: Any, mask: Lanes | None = None, fill: Lanes | None = None) -> Lanes:
        vector = self.vector if mask is None else mask.type.of(self.vector.dtype)
        pointer = self._pointer(index, vector, mask)
        blank = Lanes(self.builder, vector, None)
        if mask is None:
            return blank.holding(self.builder.load(pointer, align=self._alignment))
        args = [pointer, INT32(self._alignment), mask.value, blank.like(0 if fill is None else fill).value]
        return blank.holding(
            call(self.builder, "llvm.masked.load", vector.llvm, args, [vector.llvm, pointer.type])
        )

    def store(self, index: Any, lanes: Lanes, mask: Lanes | None = None) -> None:
        lanes = lanes.converted(self.vector.dtype)
        pointer = self._pointer(index, lanes.type, mask)
        if mask is None:
            self.builder.store(lanes.value, pointer, align=self._alignment)
        else:
            args = [lanes.value, pointer, INT32(self._alignment), mask.value]
            call(self.builder, "llvm.masked.store", ir.VoidType(), args, [lanes.type.llvm, pointer.type])

    def load_first(self, index: Any, count: Any, fill: Lanes | None = None) -> Lanes:
        slot = cgutils.alloca_once(self.builder, self.vector.llvm)
        self._first(
            self.vector, count, lambda mask: self.builder.store(self.load(index, mask, fill).value, slot)
        )
        return Lanes(self.builder, self.vector, self.builder.load(slot))

    def store_first(self, index: Any, lanes: Lanes, count: Any) -> None:
        self._first(lanes.type, count, lambda mask: self.store(index, lanes, mask))

    def gather(self, index: Any, offsets: Lanes, mask: Lanes) -> Lanes:
        vector = offsets.type.of(self.vector.dtype)
        pointers = self._pointers(index, offsets, mask)
        args = [pointers, INT32(self._alignment), mask.value, ir.Constant(vector.llvm, None)]
        gathered = call(self.builder, "llvm.masked.gather", vector.llvm, args, [vector.llvm, pointers.type])
        return offsets.holding(gathered, vector)

    def scatter(self, index: Any, offsets: Lanes, lanes: Lanes, mask: Lanes) -> None:
        lanes, pointers = lanes.converted(self.vector.dtype), self._pointers(index, offsets, mask)
        args = [lanes.value, pointers, INT32(self._alignment), mask.value]
        call(self.builder, "llvm.masked.scatter", ir.VoidType(), args, [lanes.type.llvm, pointers.type])

    def prefetch(self, index: Any, level: int = 1) -> None:
        pointer = self.builder.bitcast(self.builder.gep(self.data, [index]), cgutils.voidptr_t)
        args = [pointer, INT32(0), INT32(4 - level), INT32(1)]
        call(self.builder, "llvm.prefetch", ir.VoidType(), args, [pointer.type])

    def require(self, index: Any, count: Any) -> None:
        """In checked mode, fail unless `count` elements from `index` on exist."""
        if CHECK_BOUNDS:
            builder = self.builder
            end = builder.add(index, count)
            outside = builder.or_(
                builder.icmp_signed("<", index, INT64(0)), builder.icmp_signed(">", end, self.size)
            )
            self._fail_if(builder.and_(outside, builder.icmp_signed(">", count, INT64(0))))

    @property
    def _alignment(self) -> int:
        return int(self.vector.dtype.bitwidth // 8)

    def _first(self, vector: VectorType, count: Any, access: Callable[[Lanes | None], Any]) -> None:
        # Whole vectors go around the mask. It is slow without mask registers, and with them Zen 5 streams
        # masked accesses from memory up to eight times slower.
        is_whole = self.builder.icmp_signed(">=", count, INT64(vector.lanes))
        with self.builder.if_else(is_whole) as (whole, part):
            with whole:
                access(None)
            with part:
                access(first_lanes(self.builder, vector, count))

    def _pointer(self, index: Any, vector: VectorType, mask: Lanes | None) -> Any:
        if mask is None:
            self.require(index, INT64(vector.lanes))
        elif CHECK_BOUNDS:
            self._require_lanes(index, lane_numbers_of(self.builder, vector), mask)
        return self.builder.bitcast(self.builder.gep(self.data, [index]), vector.llvm.as_pointer())

    def _pointers(self, index: Any, offsets: Lanes, mask: Lanes) -> Any:
        if CHECK_BOUNDS:
            self._require_lanes(index, offsets, mask)
        base = self.builder.gep(self.data, [index])
        pointers = self.builder.gep(base, [offsets.value], source_etype=self.vector.llvm.element)
        pointers.type = ir.VectorType(base.type, offsets.type.lanes)  # llvmlite misses that it is a vector
        return pointers

    def _require_lanes(self, index: Any, offsets: Lanes, mask: Lanes) -> None:
        wide = offsets.converted(types.int64).converted(types.uint64)
        self._fail_if((mask & (wide + wide.filled(index) >= wide.filled(self.size))).any())

    def _fail_if(self, condition: Any) -> None:
        with self.builder.if_then(condition, likely=False):
            message = f"a vector access in {self.context.fndesc.qualname.partition('#')[0]} is out of bounds"
            self.context.call_conv.return_user_exc(self.builder, IndexError, (message,))


def lane_numbers_of(builder: Any, vector: VectorType) -> Lanes:
    return Lanes(builder, vector.integers, None).like(range(vector.lanes))


def first_lanes(builder: Any, vector: VectorType, count: Any) -> Lanes:
    """Return the mask of the first `count` lanes; `count` may lie outside the vector on either side."""
    for bound, limit in (("llvm.smax", 0), ("llvm.smin", vector.lanes)):
        count = call(builder, bound, INT64, [count, INT64(limit)], [INT64])
    numbers = lane_numbers_of(builder, vector.of(types.int32))
    return numbers < numbers.filled(builder.trunc(count, INT32))


def primitive(result_type: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Define a function from an emitter over `Argument`s. `result_type` types it from its arguments."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typed(*args: Any) -> Any:
            flat = all(arg.layout == "C" for arg in args if isinstance(arg, types.Array))
            return result_type(*args) if flat and accepts(emit, *args) else None

        def lower(context: Any, builder: Any, signature: Any, values: Sequence[Any]) -> Any:
            result = emit(
                *(Argument(context, builder, *pair) for pair in zip(signature.args, values, strict=True))
            )
            if isinstance(result, tuple):
                return context.make_tuple(builder, signature.return_type, [part.value for part in result])
            if result is None:
                return context.get_dummy_value()
            return result.value if isinstance(result, Lanes) else result

        function = compiled_only(emit)
        register(function, typed, lower)
        return function

    return decorate


def no_result(*args: Any) -> Any:
    return types.none


def like_first(first: Any, *rest: Any) -> VectorType:
    return vector_like(first)
