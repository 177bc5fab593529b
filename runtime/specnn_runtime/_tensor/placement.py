"""Where and how a tensor lies in memory: its size, device and memory format."""

import enum
import math
from typing import Any, SupportsIndex, TypeAlias, overload

from specnn_runtime._operators.arguments import type_name


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __module__ = "specnn"
    __slots__ = ()

    def numel(self) -> int:
        """Return the number of elements in a tensor of this shape."""
        return math.prod(self)

    @overload
    def __getitem__(self, key: SupportsIndex, /) -> int: ...
    @overload
    def __getitem__(self, key: slice, /) -> "Size": ...
    def __getitem__(self, key: Any, /) -> Any:
        item = tuple.__getitem__(self, key)
        return Size(item) if type(key) is slice else item

    def __add__(self, other: tuple[Any, ...], /) -> "Size":
        return Size(tuple.__add__(self, other))

    def __repr__(self) -> str:
        return f"specnn.Size({list(self)})"


class device:
    """Where a tensor lives. There is only the CPU: naming anything else raises RuntimeError."""

    __module__ = "specnn"
    type = "cpu"
    index: int | None = None

    def __init__(self, type: "str | device", index: int | None = None) -> None:
        require_cpu(type if index is None else f"{type}:{index}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device)

    def __hash__(self) -> int:
        return hash(self.type)

    def __str__(self) -> str:
        return self.type

    def __repr__(self) -> str:
        return "device(type='cpu')"


DeviceLike: TypeAlias = device | str | None


def require_cpu(where: object) -> None:
    """Raise unless `where` is None or names the CPU."""
    if where is None or isinstance(where, device):
        return
    if not isinstance(where, str | int):
        raise TypeError(f"device: expected a device or its name, got {type_name(where)}")
    if where not in ("cpu", "cpu:0"):
        raise RuntimeError(f"device: specnn runs only on the CPU; expected 'cpu', got {where!r}")


CPU = device("cpu")


class memory_format(enum.Enum):
    """The order of a tensor's axes in memory."""

    __module__ = "specnn"
    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()

    def __repr__(self) -> str:
        return f"specnn.{self.name}"

    __str__ = __repr__


contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d
