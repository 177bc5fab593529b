"""What stands for a lazy module's tensors until their shapes are known."""

from collections.abc import Sequence
from typing import Any

from specnn_runtime._tensor import DeviceLike, Parameter, Tensor
from specnn_runtime._tensor.overriding import never_overrides


class _Uninitialized:
    def materialize(self: Any, shape: Sequence[int], device: DeviceLike = None, dtype: Any = None) -> None:
        """Become an ordinary parameter or buffer of this shape, whose values are still to be set."""
        self.data = self.new_empty(shape, device=device, dtype=dtype)
        self.__class__ = Parameter if isinstance(self, Parameter) else Tensor


class UninitializedParameter(Parameter, _Uninitialized):
    """A lazy module's parameter before its shape is known. It is filled in, so optimisers can hold it."""

    def __repr__(self) -> str:
        return "<UninitializedParameter>"


class UninitializedBuffer(Tensor, _Uninitialized):
    """A lazy module's buffer before its shape is known."""

    __torch_function__: Any = staticmethod(never_overrides)

    def __repr__(self) -> str:
        return "<UninitializedBuffer>"


def is_lazy(tensor: object) -> bool:
    """Whether `tensor` is a parameter or buffer whose shape is not known yet."""
    return isinstance(tensor, UninitializedParameter | UninitializedBuffer)
