"""Laying tensors over memory by hand: strides, storages and buffers."""

import math
import os
from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from specnn_runtime._operators.tensor import strides as ops
from specnn_runtime._tensor import dtypes, placement
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.creation import Creation, checked_shape, empty, finished, like, tensor
from specnn_runtime._tensor.functions.operands import integers, owning
from specnn_runtime._tensor.functions.shapes import _become
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.placement import CPU, DeviceLike
from specnn_runtime._tensor.storage import UntypedStorage, _Storage, addressed
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap


def _dense_stride(size: Sequence[int]) -> tuple[int, ...]:
    return tuple([math.prod(size[axis + 1 :]) or 1 for axis in range(len(size))])


def as_strided(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return a view of the tensor's storage with the given layout, by default from its own first element."""
    input = as_operand(input)
    size, stride = integers([size]), integers([stride])
    shift = 0 if storage_offset is None else storage_offset - input.storage_offset()
    if not input.is_contiguous() or ops.reach(size, stride) > input.numel():
        # A plan keeps a tensor's elements, but not what lies between and beyond them.
        input._handed_over("as_strided() beyond a tensor's own elements")
    return dispatch(ops.as_strided, input, size=size, stride=stride, shift=shift, input_stride=input.stride())


def as_strided_(
    self: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Take the given layout, in place."""
    return _become(self, "as_strided_", as_strided(self, size, stride, storage_offset))


def as_strided_copy(
    input: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return a copy of what `as_strided` shows."""
    return as_strided(input, size, stride, storage_offset).clone()


def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """Return a copy of `input` with `src` in the place that `as_strided` shows."""
    if src.shape != tuple(size):
        raise RuntimeError(f"as_strided_scatter: src must have shape {list(size)}, got {list(src.shape)}")
    offset = input.storage_offset()
    whole = as_strided(input, [input.storage().size()], [1], 0).clone()
    as_strided(whole, size, stride, offset if storage_offset is None else storage_offset).copy_(src)
    return owning(as_strided(whole, input.shape, input.stride(), offset))


def empty_strided(size: Sequence[int], stride: Sequence[int], **options: Unpack[Creation]) -> Tensor:
    """Return an uninitialised tensor with the given strides."""
    size, requires_grad = checked_shape([size]), options.pop("requires_grad", False)
    memory = empty(ops.reach(size, stride), **options)
    return owning(as_strided(memory, size, stride)).requires_grad_(requires_grad)


def empty_permuted(
    size: Sequence[int], physical_layout: Sequence[int], **options: Unpack[Creation]
) -> Tensor:
    """Return an uninitialised tensor whose axes lie in memory in the given order, outermost first."""
    if sorted(physical_layout) != [*range(len(size))]:
        raise RuntimeError(
            f"empty_permuted: expected an order of {len(size)} axes, got {list(physical_layout)}"
        )
    steps = dict(zip(physical_layout, _dense_stride([size[axis] for axis in physical_layout]), strict=True))
    return empty_strided(size, [steps[axis] for axis in range(len(size))], **options)


def new_empty_strided(
    self: Tensor, size: Sequence[int], stride: Sequence[int], **options: Unpack[Creation]
) -> Tensor:
    """Return an uninitialised tensor of this tensor's dtype, with the given strides."""
    return empty_strided(size, stride, **like(self, options))


def _adopt(self: Tensor, name: str, source: Tensor) -> Tensor:
    """Put `self` on the memory of `source`."""
    self._handed_over(f"{name}()")
    self._bump_version()
    self._array, self._shared_clock = source._handed_over(f"{name}()"), source._clock()
    self._base = None
    return self


def set_(
    self: Tensor,
    source: Tensor | _Storage | None = None,
    storage_offset: int | None = None,
    size: Sequence[int] | None = None,
    stride: Sequence[int] | None = None,
) -> Tensor:
    """Become a view of a storage or of another tensor's memory, or with no arguments become empty."""
    if state.grad_enabled and (self.requires_grad or getattr(source, "requires_grad", False)):
        raise RuntimeError("set_: no gradient flows through it, so use it under no_grad()")
    source = self.new_empty(0) if source is None else source
    if getattr(source, "dtype", self.dtype) != self.dtype:
        raise RuntimeError(f"set_: expected a source of {self.dtype}, got {source.dtype}")  # type: ignore[union-attr]
    offset = storage_offset or 0
    if isinstance(source, Tensor):
        if size is None:
            return _adopt(self, "set_", source)
        offset += source.storage_offset()
        source = source.untyped_storage()
    size = checked_shape([source.nbytes() // self.itemsize - offset if size is None else size])
    steps = integers([stride]) if stride else _dense_stride(size)
    array = ops.laid_over(source._memory, self._array.dtype, size, steps, offset * self.itemsize)
    return _adopt(self, "set_", source._as_tensor(array))


def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Return whether both tensors show the same memory in the same layout."""
    mine, theirs = addressed(self, "is_set_to()"), addressed(tensor, "is_set_to()")
    if self.is_meta and ops.owner_of(mine) is not ops.owner_of(theirs):
        return False
    return (mine.ctypes.data, mine.shape, mine.strides) == (theirs.ctypes.data, theirs.shape, theirs.strides)


def resize_(
    self: Tensor,
    *sizes: int | Sequence[int],
    size: Sequence[int] | None = None,
    memory_format: placement.memory_format = placement.contiguous_format,
) -> Tensor:
    """Read the storage in a new shape. If it is too short, move to a longer one and leave views behind."""
    shape = checked_shape(sizes, size)
    if shape == self.shape and memory_format is placement.contiguous_format:
        return self
    if self.requires_grad:
        raise RuntimeError("resize_: a tensor that requires grad cannot be resized")
    stride = empty(shape, device="meta", memory_format=memory_format).stride()
    # NumPy forgets where an empty slice starts, so growing in place could overwrite its neighbours.
    is_lost = self._base is not None and not self.numel()
    held = as_strided(self, [0 if is_lost else self.storage().size() - self.storage_offset()], [1])
    if len(held) < math.prod(shape):
        old, held = held, self.new_empty(math.prod(shape))
        held[: len(old)] = old
    return _adopt(self, "resize_", as_strided(held, shape, stride))


def resize_as_(
    self: Tensor,
    the_template: Tensor,
    *,
    memory_format: placement.memory_format = placement.contiguous_format,
) -> Tensor:
    """Resize to the shape of another tensor."""
    return resize_(self, size=the_template.shape, memory_format=memory_format)


def pin_memory(self: Tensor, device: DeviceLike = None) -> Tensor:
    """Return this tensor: pinning only speeds up copies to a GPU."""
    return self


def is_pinned(self: Tensor, device: DeviceLike = None) -> bool:
    """Return False."""
    return False


def frombuffer(
    buffer: Any, *, dtype: dtypes.dtype, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """Return a flat tensor on the memory of `bytes`, a `bytearray`, an `mmap` or any other buffer.

    On a read-only buffer, the tensor is read-only.
    """
    view = memoryview(buffer).cast("B")
    if not view.nbytes or not count:
        raise ValueError(f"frombuffer: nothing to read from {view.nbytes} bytes with count={count}")
    return wrap(np.frombuffer(view, dtypes.numpy_dtype(dtype), count, offset)).requires_grad_(requires_grad)


def from_file(
    filename: str | os.PathLike[str], shared: bool | None = None, size: int = 0, **options: Unpack[Creation]
) -> Tensor:
    """Return a flat tensor of `size` elements on a mapped file. If `shared`, writes reach the file."""
    result = empty(0, dtype=options.get("dtype"), device=CPU)
    return finished(
        set_(result, UntypedStorage.from_file(filename, bool(shared), size * result.itemsize)), options
    )


def asarray(
    obj: Any,
    *,
    dtype: dtypes.dtype | None = None,
    device: DeviceLike = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """Return a tensor on the memory of `obj` if that can be done, unless `copy` demands or forbids a copy.

    The bytes of a storage or a buffer are read as `dtype`; anything else is converted to it.
    """
    if isinstance(obj, _Storage):
        source = set_(empty(0, dtype=getattr(obj, "dtype", dtype or dtypes.uint8), device=CPU), obj)
    elif isinstance(obj, Tensor | np.ndarray):
        source = as_operand(obj)
    elif not isinstance(obj, np.generic) and _is_buffer(obj):
        source = frombuffer(obj, dtype=dtype or dtypes.get_default_dtype())
    elif copy is False:
        raise ValueError(f"asarray: copy=False, but a {type(obj).__name__} has no memory to share")
    else:
        source, copy = tensor(obj, dtype=dtype, device=device), None
    result = source.to(device, dtype, copy=bool(copy))
    if copy is False and result is not source:
        raise ValueError("asarray: copy=False, but another dtype or device needs a copy")
    if requires_grad is False and result.requires_grad:
        return result.detach()
    return result.requires_grad_() if requires_grad else result


def _is_buffer(obj: Any) -> bool:
    try:
        memoryview(obj)
    except TypeError:
        return False
    return True
