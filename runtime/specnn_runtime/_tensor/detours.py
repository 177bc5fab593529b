"""Sending every call of a function somewhere else first, from some moment on.

A wrapper would cost every call a frame, needed or not, and one added later would miss whoever holds the
function already. So the function keeps its identity, and has its code exchanged.
"""

import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

# Called with the function, a copy of what it was, and the positional and keyword arguments.
Route = Callable[[Any, Any, tuple[Any, ...], dict[str, Any]], Any]

_SOURCE = """
def enclosing({cells}):
    def detoured(*args, _route, **kwargs):
        return _route(args, kwargs)
        ({cells})
    return detoured.__code__
"""


@functools.cache
def _forwarding_code(cell_count: int) -> CodeType:
    """Python lets a function take only code that names as many closure cells as it has."""
    names: dict[str, Any] = {}
    exec(_SOURCE.format(cells=", ".join(f"cell{index}" for index in range(cell_count))), names)
    return names["enclosing"](*range(cell_count))


def detour(function: FunctionType, route: Route) -> None:
    """From now on, calling `function` calls `route`."""
    code = function.__code__
    original = FunctionType(code, function.__globals__, None, function.__defaults__, function.__closure__)
    original.__kwdefaults__ = function.__kwdefaults__
    original.__annotations__ = function.__annotations__
    vars(function).setdefault("__wrapped__", original)  # Where `inspect` looks for the signature.
    routed = functools.partial(route, function, original)
    function.__kwdefaults__ = {**(function.__kwdefaults__ or {}), "_route": routed}
    function.__code__ = _forwarding_code(len(code.co_freevars)).replace(
        co_name=code.co_name, co_filename=f"{__file__}:_SOURCE"
    )
