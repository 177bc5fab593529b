"""The other processes of a distributed job, as operators see them. `init_process_group` supplies them."""

from typing import Any, Protocol

from specnn_runtime._native import Array


class Ranks(Protocol):
    """Every rank must make the same calls. `call` names one in messages."""

    size: int

    def all_reduce(self, call: str, values: Array) -> None:
        """Replace contiguous `values` by their sum over the ranks."""

    def all_gather(self, call: str, values: Array) -> Array:
        """Return every rank's contiguous `values`, along a new first axis."""


joined: Ranks | None = None


def ranks_of(caller: str, group: Any = None) -> Ranks:
    if joined is None:
        raise ValueError(f"{caller}: there is no process group; call specnn.distributed.init_process_group()")
    if group is not None:
        raise ValueError(f"{caller}: the only process group is group.WORLD, got {group!r}")
    return joined
