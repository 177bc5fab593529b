"""The part of Tensor that its subclasses rely on: construction, and the default `__torch_function__`."""

import contextlib
from collections.abc import Callable
from typing import Any, ClassVar, Self

from specnn_runtime._tensor.overriding import DisableTorchFunctionSubclass, never_overrides, notice_instance

_set_class = vars(object)["__class__"].__set__


def _change_class(tensor: Any, kind: type) -> None:
    _set_class(tensor, kind)
    notice_instance(kind)


class Subclassable:
    """A subclass may pass its data on from `__new__`, as in torch, or from `__init__`."""

    # Whether the class takes over the functions that its instances are passed to.
    _overrides: ClassVar[bool] = False
    _construct: Callable[..., None]
    __class__ = property(type, _change_class)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        is_tensor_itself = Subclassable in cls.__bases__
        cls._overrides = not is_tensor_itself and cls.__torch_function__ is not never_overrides

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        tensor = object.__new__(cls)
        notice_instance(cls)
        if cls.__new__ is not Subclassable.__new__ and (args or kwargs):
            tensor._construct(*args, **kwargs)
        elif cls.__init__ is not Subclassable.__init__:
            # The arguments are that `__init__`'s own, and may mean nothing here.
            with contextlib.suppress(TypeError, ValueError, RuntimeError):
                tensor._construct(*args, **kwargs)
        return tensor

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Unless a subclass's `__init__` passes arguments on, any are those that `__new__` has had.
        passed_on = type(self).__init__ is not Subclassable.__init__ and (args or kwargs)
        if passed_on or not hasattr(self, "_array"):
            self._construct(*args, **kwargs)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Call `func` as on plain tensors, and give its results this class."""
        if not all(issubclass(cls, other) for other in types):
            return NotImplemented
        with DisableTorchFunctionSubclass():
            return _converted(func(*args, **kwargs or {}), cls)


def _converted(result: Any, kind: type) -> Any:
    if isinstance(result, tuple | list):
        return getattr(result, "_make", type(result))([_converted(item, kind) for item in result])
    needs_class = isinstance(result, Subclassable) and not isinstance(result, kind)
    return result.as_subclass(kind) if needs_class else result
