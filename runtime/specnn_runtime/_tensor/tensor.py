"""The Tensor class: its construction, properties and Python operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._tensor import dtypes, printing
from specnn_runtime._tensor.base import TensorBase
from specnn_runtime._tensor.functions import (
    arithmetic,
    binary,
    creation,
    inspection,
    products,
    subscripts,
    unary,
)
from specnn_runtime._tensor.functions.operands import NUMBERS, Operand, as_operand
from specnn_runtime._tensor.methods import Methods
from specnn_runtime._tensor.placement import DeviceLike, require_cpu

_OPERANDS = (TensorBase, *NUMBERS, np.ndarray)


def _infix(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    def method(self: Tensor, other: Operand) -> Tensor:
        return function(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    return method


def _reflected(function: Callable[[Any, Any], Tensor]) -> Callable[[Tensor, Operand], Tensor]:
    return _infix(lambda self, other: function(other, self))


class Tensor(Methods):
    """An array that records what is done to it, so that gradients can be computed.

    `Tensor(2, 3)` is uninitialised and `Tensor([1, 2])` holds data, both in the default dtype.
    """

    __module__ = "specnn"
    # Makes `ndarray + tensor` call our `__radd__`.
    __array_priority__ = 1000
    _copies_grad = True
    is_cpu = True
    is_cuda = is_mps = is_meta = is_sparse = is_nested = is_quantized = False

    def __init__(self, *sizes_or_data: Any, device: DeviceLike = None) -> None:
        require_cpu(device)
        source = creation.from_sizes_or_data(sizes_or_data, None)
        self._array, self._shared_clock = source._array, source._clock()

    @property
    def data(self) -> Tensor:
        """The same memory, unseen by autograd. Assigning swaps this tensor's memory for another's."""
        alias = self.detach()
        alias._shared_clock = None
        return alias

    @data.setter
    def data(self, values: Tensor) -> None:
        array = as_operand(values, "data")._array
        if self.requires_grad and array.dtype.kind != "f":
            raise RuntimeError(f"data: a tensor that requires grad must hold floats, got {values.dtype}")
        if array is not self._array:
            self._read_out("assigning to data")
            self._array, self._base = array, None

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return self.permute([*reversed(range(self.ndim))])

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise RuntimeError(f"mT: expected at least 2 axes, got shape {list(self.shape)}")
        return self.transpose(-2, -1)

    @property
    def retains_grad(self) -> bool:
        """Whether `retain_grad` was called on this non-leaf."""
        return self._node is not None and self._output in (self._node.retained or ())

    def type(self, dtype: Any = None) -> Any:
        """Return a name such as "specnn.FloatTensor", or convert to a dtype or to such a class or name."""
        if dtype is None:
            return f"specnn.{dtypes.TENSOR_TYPES[self.dtype]}"
        if isinstance(dtype, str):
            by_name = {
                f"{prefix}.{name}": d
                for d, name in dtypes.TENSOR_TYPES.items()
                for prefix in ("specnn", "torch")
            }
            if dtype not in by_name:
                raise ValueError(f"type: expected a name such as 'specnn.FloatTensor', got {dtype!r}")
            return self.to(by_name[dtype])
        return self.to(dtype=getattr(dtype, "dtype", dtype))

    __add__, __iadd__ = _infix(arithmetic.add), _infix(arithmetic.add_)
    __sub__, __isub__ = _infix(arithmetic.sub), _infix(arithmetic.sub_)
    __mul__, __imul__ = _infix(arithmetic.mul), _infix(arithmetic.mul_)
    __truediv__, __itruediv__ = _infix(arithmetic.div), _infix(arithmetic.div_)
    __pow__, __ipow__ = _infix(arithmetic.pow), _infix(arithmetic.pow_)
    __floordiv__, __ifloordiv__ = _infix(binary.floor_divide), _infix(binary.floor_divide_)
    __mod__, __imod__ = _infix(binary.remainder), _infix(binary.remainder_)
    __and__, __iand__ = _infix(binary.bitwise_and), _infix(binary.bitwise_and_)
    __or__, __ior__ = _infix(binary.bitwise_or), _infix(binary.bitwise_or_)
    __xor__, __ixor__ = _infix(binary.bitwise_xor), _infix(binary.bitwise_xor_)
    __lshift__, __ilshift__ = _infix(binary.bitwise_left_shift), _infix(binary.bitwise_left_shift_)
    __rshift__, __irshift__ = _infix(binary.bitwise_right_shift), _infix(binary.bitwise_right_shift_)
    __matmul__, __rmatmul__ = _infix(products.matmul), _reflected(products.matmul)
    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__
    __rsub__, __rpow__ = _reflected(arithmetic.sub), _reflected(arithmetic.pow)
    __rtruediv__, __rfloordiv__ = _reflected(arithmetic.div), _reflected(binary.floor_divide)
    __rmod__ = _reflected(binary.remainder)
    __rlshift__, __rrshift__ = _reflected(binary.bitwise_left_shift), _reflected(binary.bitwise_right_shift)
    __lt__, __le__, __gt__, __ge__ = (
        _infix(binary.lt),
        _infix(binary.le),
        _infix(binary.gt),
        _infix(binary.ge),
    )
    __eq__, __ne__ = _infix(binary.eq), _infix(binary.ne)  # type: ignore[assignment]
    __hash__ = object.__hash__
    __neg__, __abs__, __invert__ = unary.neg, unary.abs, unary.bitwise_not

    def __pos__(self) -> Tensor:
        return self

    def __reversed__(self) -> Tensor:
        return self.flip(0)

    __getitem__, __setitem__ = subscripts.getitem, subscripts.setitem
    __len__, __iter__, __contains__ = inspection.length, inspection.iterate, inspection.contains
    __bool__, __float__ = inspection.to_bool, inspection.to_float
    __int__, __index__ = inspection.to_int, inspection.to_index
    __repr__, __format__ = printing.text, inspection.formatted
    __array__, __dlpack__, __dlpack_device__ = (
        inspection.to_array,
        inspection.dlpack,
        inspection.dlpack_device,
    )
    __reduce__, __setstate__, __deepcopy__ = inspection.reduce, inspection.set_state, inspection.deep_copy


TensorBase._plain = Tensor
