"""Older and rarer ways to handle tensors."""

from typing import Any

from specnn_runtime._tensor import Tensor, dtypes


def set_default_tensor_type(kind: Any) -> None:
    """Set the default dtype from a class such as `DoubleTensor`, or from its name."""
    dtypes.set_default_dtype(Tensor().type(kind).dtype)


def typename(obj: object) -> str:
    """Return a tensor's `type()`, or the qualified name of anything else's class."""
    if isinstance(obj, Tensor):
        return obj.type()
    return f"{type(obj).__module__}.{type(obj).__qualname__}".removeprefix("builtins.")


def swap_tensors(t1: Tensor, t2: Tensor) -> None:
    """Exchange everything about two leaves but their identities: values, classes and attributes."""
    for tensor in (t1, t2):
        tensor._handed_over("swap_tensors()")
        if not tensor.is_leaf:
            raise RuntimeError("swap_tensors: expected leaf tensors; use detach()")
    t1.__class__, t2.__class__ = t2.__class__, t1.__class__
    t1._stored, t2._stored = t2._stored, t1._stored


def to_dlpack(tensor: Tensor) -> Any:
    """Return a DLPack capsule for the tensor's memory."""
    return tensor.detach().__dlpack__()
