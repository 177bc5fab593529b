"""A module's members of one kind as a live dictionary: torch's `_parameters`, `_buffers` and `_modules`."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any


class MemberView(MutableMapping[str, Any]):
    """The attributes of `module` whose names are in its table called `table`. A copy is a plain dict."""

    __slots__ = ("_module", "_table")

    def __init__(self, module: object, table: str) -> None:
        self._module = module
        self._table = table

    @property
    def _names(self) -> dict[str, bool]:
        return self._module.__dict__[self._table]

    def __getitem__(self, name: str) -> Any:
        attributes = self._module.__dict__
        if name not in attributes[self._table]:
            raise KeyError(name)
        return attributes[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._names[name] = True
        self._module.__dict__[name] = value

    def __delitem__(self, name: str) -> None:
        del self._names[name]
        del self._module.__dict__[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def copy(self) -> dict[str, Any]:
        attributes = self._module.__dict__
        return {name: attributes[name] for name in attributes[self._table]}

    def items(self) -> Any:
        return self.copy().items()

    def values(self) -> Any:
        return self.copy().values()

    def __or__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, Any]) -> dict[str, Any]:
        return {**other, **self}

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())

    def __repr__(self) -> str:
        return repr(self.copy())


class ViewOf:
    """The attribute that gives a `MemberView`. Views are made on demand, so no cycle is stored."""

    def __init__(self, table: str) -> None:
        self._table = table

    def __get__(self, module: object, owner: type | None = None) -> MemberView:
        if module is None or self._table not in module.__dict__:
            raise AttributeError("only an initialised module has members")
        return MemberView(module, self._table)

    def __set__(self, module: object, members: Mapping[str, Any]) -> None:
        replacements, attributes = dict(members), module.__dict__
        for name in attributes.get(self._table, ()):
            del attributes[name]
        # A new table, because a module that was copied attribute by attribute shares the old one.
        attributes.update(replacements, **{self._table: dict.fromkeys(replacements, True)})
