"""Hooks that choose how the tensors saved for backward are kept meanwhile."""

import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor.modes import no_grad
from specnn_runtime._tensor.tensor import Tensor, wrap


class _Installed(threading.local):
    # The innermost is last.
    hooks: tuple["saved_tensors_hooks", ...] = ()


installed = _Installed()


class saved_tensors_hooks:
    """In this block, keep `pack_hook(tensor)` of each saved tensor, and give that to `unpack_hook` later."""

    def __init__(self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]) -> None:
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        installed.hooks += (self,)

    def __exit__(self, *exception: object) -> None:
        installed.hooks = installed.hooks[:-1]


class save_on_cpu(saved_tensors_hooks):
    """Keep saved tensors as they are, since they are on the CPU already."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(lambda tensor: tensor, lambda tensor: tensor)


class _Packed:
    """What the innermost hooks make of one array."""

    def __init__(self, array: Any) -> None:
        self.hooks, self.layout = installed.hooks[-1], (array.shape, array.dtype)
        self.value = no_grad()(self.hooks.pack_hook)(wrap(array))

    def unpack(self) -> Any:
        tensor = self.hooks.unpack_hook(self.value)
        if not isinstance(tensor, Tensor):
            raise TypeError(f"saved_tensors_hooks: unpack_hook must return a Tensor, got {type_name(tensor)}")
        # Kernels trust what forward saved, and check nothing.
        if (tensor._array.shape, tensor._array.dtype) != self.layout:
            shape, dtype = self.layout
            raise RuntimeError(
                f"saved_tensors_hooks: unpack_hook must return {dtype} of shape {list(shape)}, "
                f"got {tensor._array.dtype} of shape {list(tensor.shape)}"
            )
        return np.require(tensor._array, requirements=["C", "A", "W"])


class PackedValues:
    """Stands for a node's saved values. Only floating arrays are packed: the others may be indices."""

    def __init__(self, values: Sequence[Any], packable: Sequence[bool]) -> None:
        self.values = [
            _Packed(value)
            if may and isinstance(value, np.ndarray) and value.dtype.kind not in "biu"
            else value
            for value, may in zip(values, packable, strict=True)
        ]

    def __iter__(self) -> Iterator[Any]:
        return (value.unpack() if type(value) is _Packed else value for value in self.values)
