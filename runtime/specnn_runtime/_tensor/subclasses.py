"""Making instances of Tensor's subclasses."""

from typing import Any, TypeVar

from specnn_runtime._operators.tensor import views
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.overriding import DisableTorchFunction
from specnn_runtime._tensor.tensor import Tensor

_Subclass = TypeVar("_Subclass", bound=Tensor)


def _require_subclass(name: str, cls: object) -> None:
    if not (isinstance(cls, type) and issubclass(cls, Tensor)):
        raise TypeError(f"{name}: expected a subclass of Tensor, got {cls!r}")


def as_subclass(self: Tensor, cls: type[_Subclass]) -> _Subclass:
    """Return a view of this tensor as an instance of `cls`. Gradients flow through it."""
    _require_subclass("as_subclass", cls)
    view = dispatch(views.view, self, shape=self._array.shape)
    view.__class__ = cls
    return view


def _make_subclass(cls: Any, data: Tensor, require_grad: bool = False) -> Any:
    """Return a leaf of class `cls` on the memory of `data`. Call it as `Tensor._make_subclass(cls, data)`."""
    _require_subclass("_make_subclass", cls)
    with DisableTorchFunction():
        leaf = data.detach().requires_grad_(require_grad)
    leaf.__class__ = cls
    return leaf


def is_tensor_like(inp: object) -> bool:
    """Return whether `inp` is a tensor of any class."""
    return isinstance(inp, Tensor)
