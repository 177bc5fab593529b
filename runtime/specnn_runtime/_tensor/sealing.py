"""Keeping the values of traced tensors from all code but operators.

A tracer seals each tensor that depends on a model's inputs, and only dispatch unseals it. So whatever is
computed in any other way, on any thread, provably does not depend on those inputs.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from specnn_runtime._tensor.tensor import Tensor

_LAYOUT = frozenset({"shape", "ndim", "size", "strides", "dtype", "itemsize", "nbytes", "flags"})
_BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHER = "array bool int float index len iter getitem setitem call neg abs invert eq ne lt le gt ge"
# Python looks these up on the class, so `__getattr__` does not hear of them.
_SPECIAL = [*_OTHER.split(), *(prefix + name for name in _BINARY.split() for prefix in ("", "r"))]


class Withheld:
    """Stands for a value that must not be used. Any use calls `refuse`."""

    def __init__(self, refuse: Callable[[], NoReturn]) -> None:
        self._refuse = refuse

    def __getattr__(self, name: str) -> Any:
        self._refuse()


for _name in _SPECIAL:
    setattr(Withheld, f"__{_name}__", lambda self, *args, **keywords: self._refuse())


class Sealed(Withheld):
    """Takes the place of a tensor's array. It tells the array's layout, and withholds its values."""

    def __init__(self, array: Any, refuse: Callable[[], NoReturn]) -> None:
        super().__init__(refuse)
        self._contents = array

    def __getattr__(self, name: str) -> Any:
        return getattr(self._contents, name) if name in _LAYOUT else self._refuse()

    def transpose(self, *axes: Any) -> "Sealed":
        return Sealed(self._contents.transpose(*axes), self._refuse)


def contents(array: Any) -> Any:
    """Return the array under the seal, if there is one."""
    return array._contents if type(array) is Sealed else array


class _Unsealed(Tensor):
    """A sealed tensor as dispatch sees it. The original stays sealed, as other threads may hold it."""

    __slots__ = ("original",)

    def __init__(self, original: Tensor) -> None:
        self.original, self.__dict__ = original, vars(original)

    @property
    def _array(self) -> Any:  # type: ignore[override]
        return contents(self.original._array)

    def _edge(self) -> Any:
        return self.original._edge()


def unsealed(values: tuple[Any, ...]) -> list[Any]:
    """Return dispatch's operands without their seals. One that is given twice is still one."""
    twins = {
        id(value): _Unsealed(value)
        for value in values
        if isinstance(value, Tensor) and type(value._array) is Sealed
    }
    return [twins[id(value)] if id(value) in twins else contents(value) for value in values]


def resealed(value: Any) -> Any:
    """Return the tensor that `unsealed` gave `value` for, or else `value`."""
    return value.original if type(value) is _Unsealed else value
