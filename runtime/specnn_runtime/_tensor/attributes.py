"""What a tensor's `__dict__` shows: the attributes that a program gave it, and none of our own state.

Programs pass it as keywords, or copy it to another tensor, which must not take the values along.
"""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any


class UsersAttributes(MutableMapping[str, Any]):
    """A view of the dict `stored` without the names in `hidden`."""

    def __init__(self, stored: dict[str, Any], hidden: frozenset[str]) -> None:
        self._stored, self._hidden = stored, hidden

    def __getitem__(self, name: str) -> Any:
        return self._stored[self._shown(name)]

    def __setitem__(self, name: str, value: Any) -> None:
        self._stored[self._shown(name)] = value

    def __delitem__(self, name: str) -> None:
        del self._stored[self._shown(name)]

    def __iter__(self) -> Iterator[str]:
        return iter([name for name in self._stored if name not in self._hidden])

    def __len__(self) -> int:
        return len(self._stored.keys() - self._hidden)

    def __repr__(self) -> str:
        return repr(self.copy())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self.copy(),)

    def copy(self) -> dict[str, Any]:
        return dict(self)

    def replace(self, attributes: Mapping[str, Any]) -> None:
        given = dict(attributes)
        self.clear()
        self.update(given)

    def _shown(self, name: str) -> str:
        if name in self._hidden:
            raise KeyError(name)
        return name
