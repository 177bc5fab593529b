"""What stands for a lazy module's tensors until their shapes are known."""

from typing import Any

from specnn_runtime._tensor import Parameter, Tensor
from specnn_runtime._tensor.overriding import never_overrides


class UninitializedParameter(Parameter):
    """A lazy module's parameter before its shape is known. It is filled in, so optimisers can hold it."""

    def __repr__(self) -> str:
        return "<UninitializedParameter>"


class UninitializedBuffer(Tensor):
    """A lazy module's buffer before its shape is known."""

    __torch_function__: Any = staticmethod(never_overrides)

    def __repr__(self) -> str:
        return "<UninitializedBuffer>"


def is_lazy(tensor: object) -> bool:
    """Whether `tensor` is a parameter or buffer whose shape is not known yet."""
    return isinstance(tensor, UninitializedParameter | UninitializedBuffer)
