"""What torch's tracers, compilers and profilers come to in a program that runs eagerly."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

_Value = TypeVar("_Value")


def never(*args: Any, **kwargs: Any) -> bool:
    """Return False: what is asked about does not exist here."""
    return False


def nothing(*args: Any, **kwargs: Any) -> None:
    """Return None. This only concerns a compiler, a tracer or a device that does not exist here."""


def unchanged(marked: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Leave a function or class as it is, with or without arguments to the decorator."""
    return unchanged if marked is None else marked


def marker(*args: Any, **kwargs: Any) -> Callable[[_Value], _Value]:
    """Return a decorator that leaves a function as it is."""
    return unchanged


class record_function(contextlib.ContextDecorator):
    """Names a block or a function for the profiler, which is never on."""

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name, self.args = name, args

    def __enter__(self) -> "record_function":
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def sym_ite(condition: bool, if_true: _Value, if_false: _Value) -> _Value:
    return if_true if condition else if_false


def cond(pred: Any, true_fn: Callable[..., Any], false_fn: Callable[..., Any], operands: Any = ()) -> Any:
    """Call one of two functions on the operands."""
    return true_fn(*operands) if pred else false_fn(*operands)


def _check_with(error_type: type[Exception], cond: Any, message: Callable[[], str] | None = None) -> None:
    """Raise unless `cond` is true. `message` is called for the text."""
    if not cond:
        raise error_type(message() if callable(message) else message or "expected the condition to be true")


def _check(cond: Any, message: Callable[[], str] | None = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_value(cond: Any, message: Callable[[], str] | None = None) -> None:
    _check_with(ValueError, cond, message)


def _check_is_size(size: int, message: Callable[[], str] | None = None, *, max: int | None = None) -> None:
    _check(size >= 0 and (max is None or size <= max), message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Any, message: Callable[[], str] | None = None
) -> None:
    _check_with(error_type, cond.is_meta or cond.all(), message)


def _check_tensor_all(cond: Any, message: Callable[[], str] | None = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)
