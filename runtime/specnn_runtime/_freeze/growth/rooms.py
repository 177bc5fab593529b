"""Memory in which a cache grows without being copied."""

import math
import mmap
import weakref
from typing import Any

import numpy as np

from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import copy_to


class Room(np.ndarray[Any, Any]):
    """An array at the greatest length. It holds zeros beyond the part in use, its tenant.

    Since a room is of another class, NumPy makes the tenant the base of its own views. So while any of them
    lives, the tenant does.
    """

    def tenant(self, shape: Shape) -> Array:
        """Return the part in use, which the next call may extend where it lies."""
        tenant: Array = np.ndarray(shape, self.dtype, self, 0, self.strides)
        vars(self)["let_to"] = weakref.ref(tenant)
        return tenant


def padded(array: Array, shape: Shape) -> Room:
    """Return a copy with zeros added. Its pages take no memory until they are written."""
    memory = mmap.mmap(-1, max(1, math.prod(shape) * array.itemsize), access=mmap.ACCESS_COPY)
    room = Room(shape, array.dtype, memory)
    copy_to(np.ndarray(array.shape, array.dtype, room, 0, room.strides), array)
    return room


def claimed(array: Array, shape: Shape) -> Room | None:
    """Return the room that an array is the tenant of, but only once, and only to one thread."""
    room: Any = array.base
    let_to = vars(room).pop("let_to", None) if type(room) is Room and room.shape == shape else None
    return room if let_to and let_to() is array else None
