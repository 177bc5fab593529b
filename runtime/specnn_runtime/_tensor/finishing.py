"""Work that waits until a backward pass has left all its gradients."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class _Waiting(threading.local):
    # In order, without repeats. None outside `backward`.
    callbacks: dict[Callable[[bool], None], None] | None = None


_waiting = _Waiting()


def after_backward(callback: Callable[[bool], None]) -> None:
    """From a hook: have `callback(graph_retained)` called once, as the outermost `backward` ends."""
    if _waiting.callbacks is not None:
        _waiting.callbacks[callback] = None


@contextmanager
def backward_pass(graph_retained: bool) -> Iterator[None]:
    if _waiting.callbacks is not None:
        yield
        return
    callbacks = _waiting.callbacks = {}
    try:
        yield
    finally:
        _waiting.callbacks = None
    for callback in callbacks:
        callback(graph_retained)
