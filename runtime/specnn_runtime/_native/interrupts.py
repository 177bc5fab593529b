"""Ctrl-C, in code that could not survive a KeyboardInterrupt or could not pass one on."""

import _thread
import signal
import threading
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])


def uninterrupted(function: _Function) -> _Function:
    """Make Ctrl-C take effect when `function` has returned."""

    @wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        handler = signal.getsignal(signal.SIGINT)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            return function(*args, **keywords)
        arrived: list[Any] = []
        try:
            signal.signal(signal.SIGINT, lambda _, frame: arrived.append(frame))
            return function(*args, **keywords)
        finally:
            signal.signal(signal.SIGINT, handler)
            if arrived:
                handler(signal.SIGINT, arrived.pop())

    return cast(_Function, call)


def interrupt_again() -> None:
    """From a finaliser, whose exceptions Python discards: repeat Ctrl-C in a moment, when it has returned."""
    _thread.start_new_thread(_thread.interrupt_main, ())
