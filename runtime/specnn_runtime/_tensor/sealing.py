"""Keeping the values of traced tensors from all code but operators.

A tracer seals each tensor that depends on a model's inputs, and only dispatch unseals it. So whatever is
computed in any other way, on any thread, provably does not depend on those inputs.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from specnn_runtime._tensor.tensor import Tensor
from specnn_runtime._tensor.withheld import LAYOUT, Withheld


class Sealed(Withheld):
    """Takes the place of a tensor's array. It tells the array's layout, and withholds its values."""

    def __init__(self, array: Any, refuse: Callable[[], NoReturn]) -> None:
        super().__init__(refuse)
        self._contents = array

    def __getattr__(self, name: str) -> Any:
        return getattr(self._contents, name) if name in LAYOUT else self._refuse()

    def transpose(self, *axes: Any) -> "Sealed":
        return Sealed(self._contents.transpose(*axes), self._refuse)


def contents(array: Any) -> Any:
    """Return the array under the seal, if there is one."""
    return array._contents if type(array) is Sealed else array


class _Unsealed(Tensor):
    """A sealed tensor as dispatch sees it. The original stays sealed, as other threads may hold it."""

    __slots__ = ("original",)

    def __new__(cls, original: Tensor) -> Any:
        return object.__new__(cls)

    def __init__(self, original: Tensor) -> None:
        self.original, self._stored = original, original._stored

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
