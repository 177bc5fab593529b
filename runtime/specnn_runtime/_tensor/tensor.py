"""The Tensor class: a list of which function is which method."""

from __future__ import annotations

from typing import Any

import numpy as np

from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor import autograd
from specnn_runtime._tensor.base import TensorBase
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions import arithmetic


class Tensor(TensorBase):
    """An array that records operations for backward."""

    backward = autograd.tensor_backward
    __add__ = __radd__ = add = arithmetic.add
    __iadd__ = add_ = arithmetic.add_
    __sub__ = sub = arithmetic.sub
    __mul__ = __rmul__ = mul = arithmetic.mul
    __truediv__ = div = arithmetic.div
    __pow__ = pow = arithmetic.pow

    def detach(self) -> Tensor:
        return dispatch(copies.detach, self)

    def clone(self) -> Tensor:
        return dispatch(copies.convert, self, dtype=self._array.dtype)

    def copy_(self, src: Tensor) -> Tensor:
        return dispatch(copies.overwrite, self, src, into=self)

    def numpy(self) -> np.ndarray[Any, Any]:
        return self._read_out("numpy()")


TensorBase._plain = Tensor
