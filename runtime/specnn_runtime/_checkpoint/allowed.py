"""The program's own classes and functions that `load` may use to rebuild objects."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

_entries: list[Any] = []


def add_safe_globals(safe_globals: Iterable[Any]) -> None:
    """Let `load` call these classes and functions, with arguments that a file chooses.

    An entry may be a pair of one and the dotted name that files know it by.
    """
    _entries.extend(_new_entries(safe_globals))


def get_safe_globals() -> list[Any]:
    """Return what has been allowed."""
    return list(_entries)


def clear_safe_globals() -> None:
    """Forget what has been allowed."""
    _entries.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[Any]) -> Iterator[None]:
    """Like `add_safe_globals`, for the length of a `with` block."""
    added = _new_entries(safe_globals)
    _entries.extend(added)
    try:
        yield
    finally:
        _entries[:] = [entry for entry in _entries if entry not in added]


def allowed_by_name() -> dict[str, Any]:
    return dict(map(_named, _entries))


def _new_entries(entries: Iterable[Any]) -> list[Any]:
    return [entry for entry in dict.fromkeys(entries) if _named(entry) and entry not in _entries]


def _named(entry: Any) -> tuple[str, Any]:
    match entry:
        case target, str(name):
            return name, target
        case object(__module__=module, __qualname__=name):
            return f"{module}.{name}", entry
    raise TypeError(f"safe_globals: expected a class, a function, or a pair of one and a name, got {entry!r}")
