"""Small questions about tensors and dtypes, and two rarer ways to fill one."""

from collections.abc import Callable
from typing import Any, Unpack

from specnn_runtime._operators.kinds import CATEGORY
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.creation import Creation, chosen_dtype, full
from specnn_runtime._tensor.functions.operands import Operand
from specnn_runtime._tensor.tensor import Tensor, as_operand


def is_nonzero(input: Tensor) -> bool:
    """Return whether a tensor's only element is not zero."""
    return bool(as_operand(input))


def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Return whether two tensors have one shape."""
    return as_operand(input).shape == as_operand(other, "other").shape


def is_signed(input: Tensor) -> bool:
    """Return whether the dtype holds negative numbers."""
    return as_operand(input).dtype.is_signed


def can_cast(from_: dtypes.dtype, to: dtypes.dtype) -> bool:
    """Return whether a result of one dtype may be written in place to a tensor of another."""
    return CATEGORY[dtypes.numpy_dtype(from_).kind] <= CATEGORY[dtypes.numpy_dtype(to).kind]


def scalar_tensor(s: Operand, **options: Unpack[Creation]) -> Tensor:
    """Return a tensor without axes, by default in the default dtype."""
    options["dtype"] = dtypes.dtype_of(chosen_dtype(options))
    return full((), s, **options)


def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replace each element with what a Python function returns for it."""
    if self.requires_grad:
        raise RuntimeError("apply_: the tensor must not require grad; use detach()")
    values = [callable(value) for value in self.reshape(-1).tolist()]
    return self.copy_(self.new_tensor(values).view(self.shape))
