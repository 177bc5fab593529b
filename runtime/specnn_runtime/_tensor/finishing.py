"""Work that waits until a backward pass has left all its gradients."""

import threading
from collections.abc import Callable


class _Waiting(threading.local):
    # In order, without repeats. None outside `backward`.
    callbacks: dict[Callable[[bool], None], None] | None = None


_waiting = _Waiting()


def after_backward(callback: Callable[[bool], None]) -> None:
    """From a hook: have `callback(graph_retained)` called once, as the outermost `backward` ends."""
    if _waiting.callbacks is not None:
        _waiting.callbacks[callback] = None


def run_and_finish(backward_pass: Callable[[], None], graph_retained: bool) -> None:
    if _waiting.callbacks is not None:
        backward_pass()
        return
    try:
        callbacks = _waiting.callbacks = {}
        backward_pass()
    finally:
        _waiting.callbacks = None
    for callback in callbacks:
        callback(graph_retained)
