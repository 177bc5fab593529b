"""The tensors that modules learn."""

from typing import Any

import numpy as np

from specnn_runtime._tensor.dtypes import numpy_dtype
from specnn_runtime._tensor.overriding import never_overrides
from specnn_runtime._tensor.tensor import Tensor, as_operand


class Parameter(Tensor):
    """A tensor that a module registers when it is assigned as an attribute. It shares `data`'s memory."""

    __module__ = "specnn.nn"
    _copies_grad = False
    __torch_function__: Any = staticmethod(never_overrides)

    def _construct(self, data: Tensor | None = None, requires_grad: bool = True) -> None:  # type: ignore[override]
        source = as_operand(np.empty(0, numpy_dtype()) if data is None else data, "Parameter: data")
        self._array, self._shared_clock = source._array, source._clock()
        self.requires_grad = requires_grad

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"
