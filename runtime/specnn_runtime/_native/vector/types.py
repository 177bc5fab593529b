"""The vector type, and the means to define functions on it that compile to a few instructions."""

import inspect
import operator
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias

from llvmlite import ir
from numba.core import types
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import models, register_model

from specnn_runtime._native.cpu import VECTOR_BYTES

# For annotations: a vector exists only inside compiled code.
Vector: TypeAlias = Any


class VectorType(types.Type):
    """`lanes` numbers of one dtype. A vector of booleans is a mask."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype} x {lanes})")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(llvm_scalar(self.dtype), self.lanes)

    def of(self, dtype: Any) -> "VectorType":
        return VectorType(dtype, self.lanes)

    @property
    def integers(self) -> "VectorType":
        """The signed integers that are as wide as this type's lanes."""
        return self.of(types.int64 if getattr(self.dtype, "bitwidth", 0) == 64 else types.int32)


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def llvm_scalar(dtype: Any) -> Any:
    if isinstance(dtype, types.Float):
        return ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType()
    return ir.IntType(getattr(dtype, "bitwidth", 1))


def vector_like(like: Any) -> VectorType:
    """Return `like` if it is a vector, else one register of the array's, scalar's or class's dtype."""
    if isinstance(like, VectorType):
        return like
    dtype = types.unliteral(getattr(like, "dtype", like))
    return VectorType(dtype, VECTOR_BYTES * 8 // getattr(dtype, "bitwidth", 8))


def register(
    function: Any, result_type: Callable[..., Any], lower: Callable[..., Any], *patterns: tuple[Any, ...]
) -> None:
    """Teach Numba `function` directly. `@overload` would compile a function of its own for every use."""

    class Template(AbstractTemplate):
        key = function
        # A whole exponent that is written out becomes a few multiplications.
        prefer_literal = function in (operator.pow, operator.ipow)

        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            result = None if keywords else result_type(*args)
            return None if result is None else signature(result, *args)

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(lower)


def compiled_only(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a stand-in that carries `function`'s name and refuses to run outside compiled code."""

    @wraps(function)
    def stand_in(*args: Any) -> Any:
        raise TypeError(f"{function.__name__}() works only inside a kernel or a helper")

    return stand_in


def accepts(function: Callable[..., Any], *args: Any) -> bool:
    try:
        inspect.signature(function).bind(*args)
    except TypeError:
        return False
    return True
