"""What Python can learn of a tensor: its sizes, its values and its memory."""

import copy
import copyreg
from collections.abc import Iterator
from typing import Any, TypeGuard, overload

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.kinds import is_floating
from specnn_runtime._tensor.functions.operands import axis_of
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.overriding import notice_instance
from specnn_runtime._tensor.placement import Size
from specnn_runtime._tensor.storage import addressed
from specnn_runtime._tensor.tensor import OWN_STATE, Tensor


def is_tensor(obj: object) -> TypeGuard[Tensor]:
    """Return whether `obj` is a tensor."""
    return isinstance(obj, Tensor)


def is_floating_point(input: Tensor) -> bool:
    """Return whether the elements are floats."""
    return is_floating(input._array.dtype)


def is_complex(input: Tensor) -> bool:
    """Return whether the elements are complex."""
    return input._array.dtype.kind == "c"


def is_inference(input: Tensor) -> bool:
    """Return False: tensors made in `inference_mode` are ordinary ones."""
    return False


def get_device(input: Tensor) -> int:
    """Return -1, the index of the CPU."""
    return -1


def numel(input: Tensor) -> int:
    """Return the number of elements."""
    return input._array.size


def dim(self: Tensor) -> int:
    """Return the number of axes."""
    return self._array.ndim


def element_size(self: Tensor) -> int:
    """Return the size of one element in bytes."""
    return self._array.itemsize


def _at(values: tuple[int, ...], dim: int) -> int:
    if not values:
        raise IndexError(f"dim {dim} is out of range: the tensor has no axes")
    return values[axis_of(dim, len(values))]


@overload
def size(self: Tensor, dim: None = None) -> Size: ...
@overload
def size(self: Tensor, dim: int) -> int: ...
def size(self: Tensor, dim: int | None = None) -> Any:
    """Return the shape, or the length of one axis."""
    return Size(self._array.shape) if dim is None else _at(self._array.shape, dim)


@overload
def stride(self: Tensor, dim: None = None) -> tuple[int, ...]: ...
@overload
def stride(self: Tensor, dim: int) -> int: ...
def stride(self: Tensor, dim: int | None = None) -> Any:
    """Return how many elements apart neighbours lie along each axis, or along one."""
    steps = tuple([step // self._array.itemsize for step in self._array.strides])
    return steps if dim is None else _at(steps, dim)


def length(self: Tensor) -> int:
    if not self._array.ndim:
        raise TypeError("a tensor without axes has no len() and cannot be iterated over")
    return self._array.shape[0]


def iterate(self: Tensor) -> Iterator[Tensor]:
    return map(self.__getitem__, range(length(self)))


def contains(self: Tensor, element: Any) -> bool:
    return bool(self.eq(element).any())


def _only_value(self: Tensor, how: str, error: type[Exception]) -> Any:
    if self._array.size != 1:
        raise error(f"{how}: expected a tensor of one element, got shape {list(self.shape)}")
    return self._read_out(how).item()


def item(self: Tensor) -> Any:
    """Return the only element as a Python number."""
    return _only_value(self, "item()", RuntimeError)


def to_bool(self: Tensor) -> bool:
    return bool(_only_value(self, "bool()", RuntimeError))


def to_int(self: Tensor) -> int:
    return int(_only_value(self, "int()", ValueError))


def to_float(self: Tensor) -> float:
    return float(_only_value(self, "float()", ValueError))


def to_complex(self: Tensor) -> complex:
    return complex(_only_value(self, "complex()", ValueError))


def to_index(self: Tensor) -> int:
    if self._array.dtype.kind not in "biu":
        raise TypeError(f"only a tensor of integers can be used as an index or a size, got {self.dtype}")
    return int(_only_value(self, "use as an integer", TypeError))


def formatted(self: Tensor, format_spec: str) -> str:
    return (
        format(item(self), format_spec)
        if self.ndim == 0 and not self.is_meta
        else object.__format__(self, format_spec)
    )


def tolist(self: Tensor) -> Any:
    """Return the values as nested lists, or as a number if there are no axes."""
    return self._read_out("tolist()").tolist()


def numpy(self: Tensor, *, force: bool = False) -> Array:
    """Return an array on the same memory. If it requires grad, use `force`, `detach` or `no_grad`."""
    if self.requires_grad and state.grad_enabled and not force:
        raise RuntimeError("numpy(): the tensor requires grad; use tensor.detach().numpy()")
    return self._read_out("numpy()").view()


def data_ptr(self: Tensor) -> int:
    """Return the address of the first element, or 0 for a meta tensor."""
    return 0 if self.is_meta else addressed(self, "data_ptr()").ctypes.data


def dlpack(self: Tensor, **options: Any) -> Any:
    if self.requires_grad:
        raise BufferError("__dlpack__: the tensor requires grad; use tensor.detach()")
    array = self._read_out("__dlpack__()")
    if min(array.strides, default=0) < 0:
        # torch aborts the process on such a capsule.
        raise BufferError("__dlpack__: the tensor has negative strides; use tensor.contiguous()")
    return array.__dlpack__(**options)


def dlpack_device(self: Tensor) -> tuple[int, int]:
    return self._array.__dlpack_device__()


def _users_attributes(self: Tensor) -> dict[str, Any]:
    return {name: value for name, value in self._stored.items() if name not in OWN_STATE}


def reduce(self: Tensor) -> tuple[Any, ...]:
    contents = self._handed_over("pickling"), self.requires_grad, _users_attributes(self)
    if type(self).__new__ is not Tensor.__new__:  # It may need arguments.
        return copyreg._reconstructor, (type(self), object, None), contents  # type: ignore[attr-defined]
    return copyreg.__newobj__, (type(self),), contents  # type: ignore[attr-defined]


def set_state(self: Tensor, contents: tuple[Array, bool, dict[str, Any]]) -> None:
    self._array, self._requires_grad, attributes = contents
    vars(self).update(attributes)
    notice_instance(type(self))


def deep_copy(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only leaf tensors can be copied; use detach() or clone()")
    twin = memo[id(self)] = object.__new__(type(self))
    # Tensors that held the very same array still do.
    contents = self._handed_over("deepcopy"), self._requires_grad, _users_attributes(self)
    set_state(twin, copy.deepcopy(contents, memo))
    twin._shared_clock = copy.deepcopy(self._clock(), memo)
    if self._grad is not None and self._copies_grad:
        twin._grad = copy.deepcopy(self._grad, memo)
    return twin
