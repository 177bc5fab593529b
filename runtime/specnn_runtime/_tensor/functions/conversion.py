"""Copies and conversions: dtype, memory format, and a tensor's history."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor import dtypes, naming, placement
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import (
    NUMBERS,
    NumpyDtype,
    Operand,
    cast,
    fill_value,
    named,
    overwritten,
    owning,
)
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.placement import DeviceLike, contiguous_format, preserve_format, usable
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap
from specnn_runtime._tensor.withheld import meta_array, refuse_meta

_CHANNELS_LAST_AXES = {placement.channels_last: 4, placement.channels_last_3d: 5}


def is_contiguous(self: Tensor, memory_format: placement.memory_format = contiguous_format) -> bool:
    """Return whether the elements lie without gaps, in the order of `memory_format`."""
    array = self._array
    if memory_format in _CHANNELS_LAST_AXES:
        return (
            array.ndim == _CHANNELS_LAST_AXES[memory_format] and np.moveaxis(array, 1, -1).flags.c_contiguous
        )
    return array.flags.c_contiguous


def _copied(input: Tensor, dtype: NumpyDtype, memory_format: placement.memory_format) -> Tensor:
    if memory_format is contiguous_format or memory_format is preserve_format:
        return dispatch(copies.convert, input, dtype=dtype)
    if memory_format not in _CHANNELS_LAST_AXES:
        raise TypeError(
            f"memory_format: expected one such as specnn.contiguous_format, got {memory_format!r}"
        )
    if input.ndim != _CHANNELS_LAST_AXES[memory_format]:
        raise RuntimeError(
            f"{memory_format} needs {_CHANNELS_LAST_AXES[memory_format]} axes, got shape {list(input.shape)}"
        )
    return owning(dispatch(copies.convert, input.movedim(1, -1), dtype=dtype).movedim(-1, 1))


def contiguous(self: Tensor, memory_format: placement.memory_format = contiguous_format) -> Tensor:
    """Return this tensor if it is laid out as `memory_format` says, or else a copy that is."""
    return self if is_contiguous(self, memory_format) else _copied(self, self._array.dtype, memory_format)


def clone(input: Tensor, *, memory_format: placement.memory_format = preserve_format) -> Tensor:
    """Return a copy through which gradients flow. It is contiguous unless channels-last is asked for."""
    input = as_operand(input)
    return _copied(input, input._array.dtype, memory_format)


class Conversion(NamedTuple):
    """What the arguments of `to` ask for; None is no change."""

    device: placement.device | None
    dtype: dtypes.dtype | None
    non_blocking: bool
    memory_format: placement.memory_format | None


def parse_to(
    *targets: dtypes.dtype | DeviceLike | Tensor | bool,
    device: DeviceLike = None,
    dtype: dtypes.dtype | None = None,
    non_blocking: bool = False,
    memory_format: placement.memory_format | None = None,
) -> Conversion:
    """Read the arguments of `to`: a device, a dtype, both, or a tensor that has them."""
    for target in targets:
        if isinstance(target, bool):
            non_blocking = target
            break
        if isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif isinstance(target, dtypes.dtype | type):
            dtype = target
        elif target is not None:
            device = target
    if device is not None and not isinstance(device, placement.device):
        device = placement.device(device)
    return Conversion(device, dtype, non_blocking, memory_format)


def to(
    self: Tensor,
    *targets: dtypes.dtype | DeviceLike | Tensor | bool,
    device: DeviceLike = None,
    dtype: dtypes.dtype | None = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: placement.memory_format | None = None,
) -> Tensor:
    """Convert to a device, a dtype, or those of another tensor. No copy is deferred."""
    if len(targets) == 1 and type(targets[0]) is dtypes.dtype:
        dtype = targets[0]
    elif targets:
        device, dtype, _, _ = parse_to(*targets, device=device, dtype=dtype)
        # After the targets may come `non_blocking`, then `copy`.
        copy = copy or any([target for target in targets if isinstance(target, bool)][1:])
    if device is not None and usable(device) is not self.device:
        self, copy = _on_meta(self), False
    wanted = self._array.dtype if dtype is None else dtypes.numpy_dtype(dtype)
    memory_format = memory_format or preserve_format
    laid_out = memory_format is preserve_format or is_contiguous(self, memory_format)
    return (
        self
        if laid_out and not copy and wanted == self._array.dtype
        else _copied(self, wanted, memory_format)
    )


def _on_meta(self: Tensor) -> Tensor:
    if self.is_meta:
        refuse_meta("to: cannot copy out of a meta tensor")
    outline = wrap(meta_array(self._array.shape, self._array.dtype))
    return overwritten(outline, self) if self.requires_grad and state.grad_enabled else outline


def _converter(name: str, dtype: dtypes.dtype) -> Callable[[Tensor], Tensor]:
    """Return a method such as `float`."""

    def method(self: Tensor, memory_format: placement.memory_format = preserve_format) -> Tensor:
        if memory_format is preserve_format:
            return cast(self, dtype._numpy)
        return to(self, dtype, memory_format=memory_format)

    return named(method, name, f"Convert to {dtype}.")


as_bool = _converter("bool", dtypes.bool)
as_byte = _converter("byte", dtypes.uint8)
as_char = _converter("char", dtypes.int8)
as_short = _converter("short", dtypes.int16)
as_int = _converter("int", dtypes.int32)
as_long = _converter("long", dtypes.int64)
as_half = _converter("half", dtypes.float16)
as_float = _converter("float", dtypes.float32)
as_double = _converter("double", dtypes.float64)
as_bfloat16 = _converter("bfloat16", dtypes.bfloat16)
as_cfloat = _converter("cfloat", dtypes.complex64)
as_cdouble = _converter("cdouble", dtypes.complex128)


def tensor_type(self: Tensor, dtype: Any = None) -> Any:
    """Return a name such as "specnn.FloatTensor", or convert to a dtype or to such a class or name."""
    if dtype is None:
        return f"{naming.library}.{dtypes.TENSOR_TYPES.get(self.dtype, 'Tensor')}"
    if isinstance(dtype, str):
        by_name = {
            f"{prefix}.{name}": d for d, name in dtypes.TENSOR_TYPES.items() for prefix in ("specnn", "torch")
        }
        if dtype not in by_name:
            raise ValueError(f"type: expected a name such as 'specnn.FloatTensor', got {dtype!r}")
        return to(self, by_name[dtype])
    return to(self, dtype=getattr(dtype, "dtype", dtype))


def type_as(self: Tensor, other: Tensor) -> Tensor:
    """Convert to the dtype and the device of `other`."""
    other = as_operand(other, "other")
    return to(self, other) if other.is_meta else cast(self, other._array.dtype)


def cpu(self: Tensor, memory_format: placement.memory_format = preserve_format) -> Tensor:
    """Return this tensor, which is on the CPU unless it has no values to put there."""
    return to(self, device=placement.CPU, memory_format=memory_format)


def cuda(self: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Raise RuntimeError: specnn runs only on the CPU."""
    return to(self, "cuda")


def detach(input: Tensor) -> Tensor:
    """Return a tensor on the same memory through which no gradient flows."""
    return dispatch(copies.detach, input)


def detach_(self: Tensor) -> Tensor:
    """Forget this tensor's history, making it a leaf that needs no gradient."""
    if self._base is not None:
        raise RuntimeError("detach_: a view cannot be detached in place; use detach()")
    self._node, self._output, self._requires_grad = None, 0, False
    return self


def copy_(self: Tensor, src: Operand, non_blocking: bool = False) -> Tensor:
    """Overwrite with `src`, broadcast and converted."""
    if isinstance(src, NUMBERS):
        return fill_(self, src)
    if as_operand(src, "copy_: src").ndim > self.ndim:
        raise RuntimeError(f"copy_: src of shape {list(src.shape)} does not broadcast to {list(self.shape)}")
    return overwritten(self, src)


def fill_(self: Tensor, value: Operand) -> Tensor:
    """Write `value` everywhere."""
    return overwritten(self, fill_value("fill_", value, self._array.dtype))


def zero_(self: Tensor) -> Tensor:
    """Write zeros everywhere."""
    return fill_(self, 0)


def fill_diagonal_(self: Tensor, fill_value: Operand) -> Tensor:
    """Write `fill_value` along a matrix's main diagonal."""
    if self.ndim != 2:
        raise RuntimeError(f"fill_diagonal_: expected a matrix, got shape {list(self.shape)}")
    fill_(self.diagonal(), fill_value)
    return self
