"""`__torch_function__`, through which a subclass of Tensor takes over the functions that it is passed to.

Functions do not look for such arguments until the first one exists, so other programs pay nothing.
"""

import inspect
import sys
import threading
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, Self

from specnn_runtime._tensor.detours import detour

# The runtime's functions of tensors. Generated functions count too.
_HOMES = ("specnn_runtime._tensor.functions", "specnn_runtime._functions")
# These take a tensor as mere data, or serve Python and NumPy.
_NEVER = frozenset(
    {"tensor", "as_tensor", "asarray", "from_dlpack", "is_tensor", "reduce", "set_state", "deep_copy"}
)

_functions: set[FunctionType] = set()
_overriding_types: set[type] = set()
_in_use = False
_lock = threading.RLock()


class _State(threading.local):
    def __init__(self) -> None:
        self.subclasses = self.anything = True
        self.modes: list[TorchFunctionMode] = []
        self.outer: list[tuple[bool, bool]] = []


_state = _State()


def overridable(function: Any, *, anywhere: bool = False) -> None:
    """Let a public function be overridden, if it is among the functions of tensors or may be `anywhere`."""
    if not isinstance(function, FunctionType) or function.__name__ in _NEVER:
        return
    home = getattr(inspect.unwrap(function), "__globals__", {}).get("__name__", "")
    if anywhere or home.startswith(_HOMES) or not home.startswith("specnn_runtime."):
        with _lock:
            if _in_use and function not in _functions:
                detour(function, _route)
            _functions.add(function)


def notice_instance(kind: Any) -> None:
    """Hear that a tensor of this class is being made."""
    if kind not in _overriding_types and kind._overrides:
        _start()
        _overriding_types.add(kind)


def _start() -> None:
    global _in_use
    with _lock:
        if not _in_use:
            _in_use = True
            for function in _functions:
                detour(function, _route)


def never_overrides(func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """The `__torch_function__` of a class whose instances behave as plain tensors, such as Parameter."""
    with DisableTorchFunctionSubclass():
        return func(*args, **kwargs or {})


def _overriders(values: Iterable[Any], found: list[Any]) -> list[Any]:
    """Add one value of each overriding class to `found`: from the left, but a subclass before its bases."""
    for value in values:
        kind = type(value)
        if kind is tuple or kind is list:
            _overriders(value, found)
        elif kind in _overriding_types and kind not in map(type, found):
            bases = [place for place, other in enumerate(found) if isinstance(value, type(other))]
            found.insert(min(bases, default=len(found)), value)
    return found


def _route(function: Any, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if has_torch_function((*args, *kwargs.values()) if kwargs else args):
        return handle_torch_function(_as_exported(function), (*args, *kwargs.values()), *args, **kwargs)
    return original(*args, **kwargs)


def _as_exported(function: Any) -> Any:
    """Overrides know a function by identity, and its namespace may export it in a wrapper that adds `out`."""
    exported = getattr(sys.modules.get(function.__module__), function.__name__, None)
    return exported if getattr(exported, "__wrapped__", None) is function else function


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Return whether a mode or one of these values would take over a call."""
    if _state.modes:
        return _state.anything
    return bool(_overriders(relevant_args, [])) and _state.subclasses


def has_torch_function_variadic(*values: Any) -> bool:
    """Return whether a mode or one of the arguments would take over a call."""
    return has_torch_function(values)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Offer the call `public_api(*args, **kwargs)` to the innermost mode, then to each overriding class."""
    overriders = _overriders(relevant_args, []) if _state.subclasses else []
    types = tuple(map(type, overriders))
    if _state.modes and _state.anything:
        mode = _state.modes.pop()
        try:
            result = mode.__torch_function__(public_api, types, args, kwargs)
        finally:
            _state.modes.append(mode)
        if result is not NotImplemented:
            return result
    for value in overriders:
        result = value.__torch_function__(public_api, types, args, kwargs)
        if result is not NotImplemented:
            return result
    names = ", ".join(kind.__name__ for kind in types)
    raise TypeError(
        f"{public_api.__name__}: the __torch_function__ of {names or 'the mode'} declined this call"
    )


class DisableTorchFunctionSubclass:
    """Inside this block, functions treat every subclass as a plain tensor."""

    def __enter__(self) -> None:
        _state.outer.append((_state.subclasses, _state.anything))
        _state.subclasses = False

    def __exit__(self, *exception: object) -> None:
        _state.subclasses, _state.anything = _state.outer.pop()


class DisableTorchFunction(DisableTorchFunctionSubclass):
    """Inside this block, neither subclasses nor modes take over calls."""

    def __enter__(self) -> None:
        super().__enter__()
        _state.anything = False


class TorchFunctionMode:
    """Inside `with mode:`, its `__torch_function__` takes over every function of tensors on this thread."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define __torch_function__")

    def __enter__(self) -> Self:
        _start()
        _state.modes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _state.modes.pop()
