"""Who takes down a thread's launches instead of running them, and gives it its new arrays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import get_ident
from typing import Any, Protocol


class Recorder(Protocol):
    def launch(self, kernel: Any, count: int, args: tuple[Any, ...], work: int) -> None: ...

    def empty(self, shape: Sequence[int], dtype: Any) -> Any: ...


# By thread. It is nearly always empty, which is quicker to see than a thread-local variable.
recorders: dict[int, Recorder] = {}


@contextmanager
def recording(recorder: Recorder) -> Iterator[None]:
    try:
        recorders[get_ident()] = recorder
        yield
    finally:
        recorders.pop(get_ident(), None)
