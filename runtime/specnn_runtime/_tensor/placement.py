"""Where and how a tensor lies in memory: its size, device and memory format."""

import enum
import math
import threading
from typing import Any, SupportsIndex, TypeAlias, overload

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import naming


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
        return f"{naming.library}.Size({list(self)})"


_DEVICE_TYPES = "cpu meta cuda mps xpu xla hpu mtia ipu hip ve lazy vulkan maia privateuseone".split()  # noqa: SIM905


class device:
    """Where a tensor lives: on the CPU, or on "meta", where it has a shape and a dtype but no memory.

    Other devices can be named, but not used. Inside `with device(...)`, new tensors are made there.
    """

    __module__ = "specnn"
    type = "cpu"
    index: int | None = None

    def __init__(self, type: "str | int | device", index: int | None = None) -> None:
        if not isinstance(type, str | int | device):
            raise TypeError(f"device: expected a device or its name, got {type_name(type)}")
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        name = name if index is None else f"{name}:{index}"
        self.type, colon, number = name.partition(":")
        if self.type not in _DEVICE_TYPES or (colon and not number.isdecimal()):
            raise RuntimeError(f"device: expected a name such as 'cpu' or 'meta', got {name!r}")
        if colon and name != "cpu:0":
            self.index = int(number)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and self.type == other.type and self.index == other.index

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}{'' if self.index is None else f', index={self.index}'})"

    def __enter__(self) -> "device":
        _defaults.devices.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _defaults.devices.pop()


DeviceLike: TypeAlias = device | str | int | None
CPU, META = device("cpu"), device("meta")


class _Defaults(threading.local):
    def __init__(self) -> None:
        # What `set_default_device` chose, then the device of each open `with` block.
        self.devices = [CPU]


_defaults = _Defaults()


def get_default_device() -> device:
    """Return the device on which this thread makes new tensors."""
    return _defaults.devices[-1]


def set_default_device(device: DeviceLike) -> None:
    """Choose where this thread makes new tensors; None is the CPU."""
    _defaults.devices[0] = CPU if device is None else usable(device)


def usable(where: DeviceLike) -> device:
    """Return `CPU` or `META` itself for a device, a name, or None for the default. Raise for any other."""
    if where is None:
        where = _defaults.devices[-1]
    if where is CPU:
        return CPU
    named = where if isinstance(where, device) else device(where)
    if named.type == "meta":
        return META
    if named != CPU:
        raise RuntimeError(f"device: specnn runs only on the CPU; expected 'cpu', got {str(named)!r}")
    return CPU


def require_cpu(where: DeviceLike) -> None:
    """Raise unless `where` is None or names the CPU."""
    if where is not None and usable(where) is not CPU:
        raise RuntimeError("device: expected 'cpu', got 'meta'")


class layout(enum.Enum):
    """How a tensor stores its elements. All are `strided`; the others can be named, but not used."""

    __module__ = "specnn"
    strided = enum.auto()
    sparse_coo = enum.auto()
    sparse_csr = enum.auto()
    sparse_csc = enum.auto()
    sparse_bsr = enum.auto()
    sparse_bsc = enum.auto()
    jagged = enum.auto()

    def __repr__(self) -> str:
        return f"{naming.library}.{self.name}"

    __str__ = __repr__


strided, sparse_coo, sparse_csr, sparse_csc, sparse_bsr, sparse_bsc, jagged = layout


def require_strided(given: object) -> None:
    """Raise unless `given` is None or the dense layout."""
    if given is not None and given is not strided:
        raise NotImplementedError(f"layout: specnn has only dense tensors; expected {strided}, got {given}")


class memory_format(enum.Enum):
    """The order of a tensor's axes in memory."""

    __module__ = "specnn"
    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()
    channels_last_3d = enum.auto()

    def __repr__(self) -> str:
        return f"{naming.library}.{self.name}"

    __str__ = __repr__


contiguous_format = memory_format.contiguous_format
preserve_format = memory_format.preserve_format
channels_last = memory_format.channels_last
channels_last_3d = memory_format.channels_last_3d
