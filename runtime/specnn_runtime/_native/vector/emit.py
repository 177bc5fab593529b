"""A vector while its code is being emitted, so that formulas read as formulas and not as builder calls."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._native.vector.types import VectorType

_INT32 = ir.IntType(32)


def _arithmetic(on_floats: str, on_integers: str, swap: bool = False) -> Callable[["Lanes", Any], "Lanes"]:
    def method(self: "Lanes", other: Any) -> "Lanes":
        operands = (self.value, self.like(other).value)[:: -1 if swap else 1]
        if self.is_float:
            # An instruction with a flag of its own is never reassociated, whatever the kernel allows.
            return self.holding(getattr(self.builder, on_floats)(*operands, flags=["contract"]))
        return self.holding(getattr(self.builder, on_integers)(*operands))

    return method


def _comparison(symbol: str) -> Callable[["Lanes", Any], Any]:
    def method(self: "Lanes", other: Any) -> "Lanes":
        if self.is_float:
            compare = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        else:
            compare = self.builder.icmp_signed if self.is_signed else self.builder.icmp_unsigned
        return self.holding(compare(symbol, self.value, self.like(other).value), self.type.of(types.boolean))

    return method


def _suffix(llvm_type: Any) -> str:
    if isinstance(llvm_type, ir.VectorType):
        return f"v{llvm_type.count}{_suffix(llvm_type.element)}"
    return "p0" if isinstance(llvm_type, ir.PointerType) else str(llvm_type.intrinsic_name)


def call(builder: Any, name: str, result: Any, args: Sequence[Any], overloads: Sequence[Any] = ()) -> Any:
    """Call a C function, or the variant of an LLVM intrinsic for the types in `overloads`."""
    declared = ir.FunctionType(result, [arg.type for arg in args])
    full_name = ".".join([name, *map(_suffix, overloads)])
    function = builder.module.globals.get(full_name) or cgutils.get_or_insert_function(
        builder.module, declared, full_name
    )
    return builder.call(function, args)


class Lanes:
    """An LLVM vector value with its type. Each operator emits an instruction."""

    def __init__(self, builder: Any, vector_type: VectorType, value: Any, constant: Any = None) -> None:
        self.builder, self.type, self.value = builder, vector_type, value
        self.constant = constant  # the Python number in every lane, where Numba knows it
        self.is_float = isinstance(vector_type.dtype, types.Float)
        self.is_signed = getattr(vector_type.dtype, "signed", False)

    def holding(self, value: Any, vector_type: VectorType | None = None) -> "Lanes":
        return Lanes(self.builder, vector_type or self.type, value)

    def like(self, other: Any) -> "Lanes":
        """Return a Python number, or a sequence with one number to a lane, as a vector of this type."""
        if isinstance(other, Lanes):
            return other
        numbers = np.broadcast_to(np.asarray(other, str(self.type.dtype)), self.type.lanes)
        return self.holding(ir.Constant(self.type.llvm, numbers.tolist()))

    def filled(self, scalar: Any) -> "Lanes":
        """Return an LLVM scalar of this dtype in every lane."""
        first = self.builder.insert_element(ir.Constant(self.type.llvm, ir.Undefined), scalar, _INT32(0))
        return self.holding(first).shuffle(None, [0] * self.type.lanes)

    def shuffle(self, other: "Lanes | None", picks: Sequence[int]) -> "Lanes":
        """Pick lanes from this vector followed by `other`."""
        order = ir.Constant(ir.VectorType(_INT32, len(picks)), list(picks))
        picked = self.builder.shuffle_vector(self.value, (self if other is None else other).value, order)
        return self.holding(picked, VectorType(self.type.dtype, len(picks)))

    def lane(self, index: int) -> Any:
        return self.builder.extract_element(self.value, _INT32(index))

    def select(self, if_true: Any, if_false: Any) -> "Lanes":
        """Choose lane by lane under this mask. One of the two may be a Python number."""
        model: Lanes = if_true if isinstance(if_true, Lanes) else if_false
        return model.holding(
            self.builder.select(self.value, model.like(if_true).value, model.like(if_false).value)
        )

    def any(self) -> Any:
        return call(self.builder, "llvm.vector.reduce.or", ir.IntType(1), [self.value], [self.type.llvm])

    def intrinsic(self, name: str, *others: Any) -> "Lanes":
        args = [self.value, *(self.like(other).value for other in others)]
        return self.holding(call(self.builder, f"llvm.{name}", self.type.llvm, args, [self.type.llvm]))

    def library(self, name: str, *others: "Lanes") -> "Lanes":
        """Call the C library's double-precision function on each lane in turn."""
        wide = [operand.converted(types.float64) for operand in (self, *others)]
        result = wide[0].value
        for index in range(self.type.lanes):
            lane = call(self.builder, name, ir.DoubleType(), [operand.lane(index) for operand in wide])
            result = self.builder.insert_element(result, lane, _INT32(index))
        return wide[0].holding(result).converted(self.type.dtype)

    def reinterpreted(self, dtype: Any) -> "Lanes":
        target = self.type.of(dtype)
        return self.holding(self.builder.bitcast(self.value, target.llvm), target)

    def converted(self, dtype: Any) -> "Lanes":
        source, target = self.type.dtype, self.type.of(dtype)
        if dtype == source:
            return self
        if dtype == types.boolean:
            return self != 0
        grows = dtype.bitwidth - getattr(source, "bitwidth", 1)
        if isinstance(dtype, types.Float):
            from_integer = "sitofp" if self.is_signed else "uitofp"
            instruction = ("fpext" if grows > 0 else "fptrunc") if self.is_float else from_integer
        elif self.is_float:
            instruction = "fptosi" if dtype.signed else "fptoui"
        else:
            instruction = (
                ("sext" if self.is_signed else "zext") if grows > 0 else "trunc" if grows else "bitcast"
            )
        return self.holding(getattr(self.builder, instruction)(self.value, target.llvm), target)

    def __neg__(self) -> "Lanes":
        return self.holding(self.builder.fneg(self.value, flags=["contract"])) if self.is_float else 0 - self

    def __abs__(self) -> "Lanes":
        return self.intrinsic("fabs") if self.is_float else (self < 0).select(-self, self)

    def __invert__(self) -> "Lanes":
        return self ^ self.holding(ir.Constant(self.type.llvm, [-1] * self.type.lanes))

    def __rshift__(self, other: Any) -> "Lanes":
        shift = self.builder.ashr if self.is_signed else self.builder.lshr
        return self.holding(shift(self.value, self.like(other).value))

    __add__ = __radd__ = _arithmetic("fadd", "add")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", swap=True)
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", swap=True)
    __and__, __or__, __xor__ = _arithmetic("", "and_"), _arithmetic("", "or_"), _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")


def as_lanes(context: Any, builder: Any, value: Any, given: Any, wanted: VectorType) -> Lanes:
    """Convert a Numba vector or scalar to the vector type `wanted`."""
    if isinstance(given, VectorType):
        return Lanes(builder, given, value).converted(wanted.dtype)
    blank = Lanes(builder, wanted, None)
    if isinstance(given, types.IntegerLiteral):
        value = given.literal_value
    if isinstance(value, ir.Value):
        return blank.filled(context.cast(builder, value, given, wanted.dtype))
    return Lanes(builder, wanted, blank.like(value).value, constant=value)
