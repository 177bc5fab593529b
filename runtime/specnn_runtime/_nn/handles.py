"""Tables of hooks, and the handles that take a hook out again."""

import itertools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self

HookTable = OrderedDict[Any, Any]

_ids = itertools.count()


class RemovableHandle:
    """What registering a hook returns. `remove()`, or leaving a `with` block, takes the hook off.

    Args:
        hooks_dict: The table in which the caller is about to store a hook under this handle's `id`.
        extra_dict: Further tables, which hold flags under the same id.
    """

    def __init__(
        self, hooks_dict: dict[Any, Any], *, extra_dict: dict[Any, Any] | list[Any] | None = None
    ) -> None:
        self._tables = [hooks_dict, *([extra_dict] if isinstance(extra_dict, dict) else extra_dict or ())]
        # An unpickled table holds the ids of another process.
        self.id = next(number for number in _ids if number not in hooks_dict)

    def remove(self) -> None:
        """Stop calling the hook."""
        for table in self._tables:
            table.pop(self.id, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_hook" in state:  # Pickled by version 0.1.0; see `hooks.Hook`.
            state = {"id": state["_hook"], "_tables": state["_hook"].tables}
        vars(self).update(state)


def add_hook(
    table: HookTable, hook: Callable[..., Any], *flags: tuple[HookTable, bool], prepend: bool = False
) -> RemovableHandle:
    """Put `hook` in `table`. Each of `flags` is another table, and whether to mark the hook in it."""
    marked = [other for other, wanted in flags if wanted]
    handle = RemovableHandle(table, extra_dict=marked)
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for other in marked:
        other[handle.id] = True
    return handle
