"""Locks that survive a fork. A child would otherwise inherit them held by threads that are gone."""

import importlib
import os
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, Generic, TypeVar
from weakref import WeakSet

_Value = TypeVar("_Value")
_freed: WeakSet[Any] = WeakSet()
# A lock for each late import that is under way.
_importing: set[Any] = set()
# Seconds. An import that takes longer may be waiting for the thread that forks.
_LONGEST_IMPORT = 10


def hold_across_forks(lock: Any) -> None:
    """Make a fork wait for `lock`. Of two locks that nest, name the inner one first."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


def run_in_children(function: Callable[[], Any]) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=function)


def free_in_children(lock: Any) -> None:
    """Unlock `lock` after a fork. What it guards must be usable at any moment."""
    _freed.add(lock)


run_in_children(lambda: [lock._at_fork_reinit() for lock in _freed])


def import_late(name: str) -> ModuleType:
    """Import on first use. A fork waits for that, or its child would wait for the module forever."""
    lock = threading.RLock()
    try:
        with lock:
            _importing.add(lock)
            return importlib.import_module(name)
    finally:
        _importing.discard(lock)


def _finish_imports() -> None:
    for lock in [*_importing]:
        if lock.acquire(timeout=_LONGEST_IMPORT):
            lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_finish_imports, after_in_child=_importing.clear)


class computed_once(Generic[_Value]):
    """`functools.cached_property`, without the lock that Python 3.11 holds while it computes."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
