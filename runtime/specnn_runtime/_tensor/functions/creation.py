"""Making tensors: from data, filled with a constant, or counting."""

import functools
import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypedDict, Unpack

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._operators.tensor import creation as ops
from specnn_runtime._operators.tensor.copies import convert
from specnn_runtime._operators.tensor.indexing import nonzero
from specnn_runtime._tensor import dtypes, placement
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.dtypes import numpy_dtype
from specnn_runtime._tensor.functions.operands import (
    BOOL,
    INT64,
    NumpyDtype,
    Operand,
    cast,
    common_dtype,
    fill_value,
    integers,
)
from specnn_runtime._tensor.modes import quiet
from specnn_runtime._tensor.placement import CPU, META, DeviceLike, require_strided, usable
from specnn_runtime._tensor.tensor import Tensor, as_operand, native, wrap
from specnn_runtime._tensor.withheld import meta_array


class Creation(TypedDict, total=False):
    """The keywords that every function that makes a tensor takes."""

    dtype: dtypes.dtype | None
    device: DeviceLike
    requires_grad: bool
    memory_format: placement.memory_format
    layout: placement.layout | None
    pin_memory: bool


def chosen_dtype(options: Creation, default: NumpyDtype | None = None) -> NumpyDtype:
    """Check `options`, and return their dtype, else `default`, else the default dtype."""
    for name in options:
        if name not in Creation.__annotations__:
            raise TypeError(f"got an unexpected keyword argument {name!r}")
    if "layout" in options:
        require_strided(options["layout"])
    dtype = options.get("dtype")
    return default if dtype is None and default is not None else numpy_dtype(dtype)


def finished(tensor: Tensor, options: Creation) -> Tensor:
    """Apply the options that concern a tensor once it is made."""
    if usable(options.get("device")) is META:
        tensor = tensor.to(META)
    if "memory_format" in options:
        tensor = tensor.to(memory_format=options["memory_format"])
    return tensor.requires_grad_(options["requires_grad"]) if "requires_grad" in options else tensor


def checked_shape(sizes: Sequence[Any], size: Sequence[int] | None = None) -> tuple[int, ...]:
    """Return the shape of a new tensor, refusing one that no machine could hold."""
    if not sizes and size is None:
        raise TypeError("expected a size: integers, or one sequence of them")
    shape = integers(sizes, size)
    if min(shape, default=0) < 0 or math.prod([length or 1 for length in shape]) >= 2**59:
        raise RuntimeError(
            f"size: lengths must not be negative, and their product below 2**59; got {list(shape)}"
        )
    return shape


def like(input: Tensor, options: Creation) -> Creation:
    """Return `options`, with the dtype and the device of `input` unless they name others."""
    input, device = as_operand(input), options.get("device")
    dtype = options.get("dtype") or input.dtype
    return {**options, "dtype": dtype, "device": input.device if device is None else device}


def made(op: Operator, options: Creation, default: NumpyDtype | None = None, **settings: Any) -> Tensor:
    """Run an operator that takes a dtype and no inputs."""
    dtype = chosen_dtype(options, default)
    if "shape" in settings and usable(options.get("device")) is META:
        return finished(wrap(meta_array(settings["shape"], dtype)), options)
    return finished(dispatch(op, dtype=dtype, **settings), options)


def _plain(data: Any, found: set[NumpyDtype]) -> Any:
    """Return nested data with arrays in place of tensors, and collect the dtypes that it implies."""
    if isinstance(data, Tensor):
        data = data._read_out("tensor()")
        # As in torch, a tensor of one element counts as a number.
        data = data.reshape(()) if data.size == 1 else data
    if isinstance(data, np.ndarray | np.generic):
        found.add(native(np.asarray(data)).dtype)
        return data
    by_type = {bool: BOOL, int: INT64, float: numpy_dtype()}
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        types = set(map(type, data))
        if not types <= by_type.keys():
            return [_plain(item, found) for item in data]
        found.update(by_type[one] for one in types)
    elif isinstance(data, int | float | complex):
        found.add(common_dtype([data]))
    else:
        raise TypeError(f"tensor: expected numbers, sequences, arrays or tensors, got {type_name(data)}")
    return data


def tensor(data: Any, **options: Unpack[Creation]) -> Tensor:
    """Return a new leaf with a copy of `data`: a number, nested sequences, an array or a tensor."""
    if isinstance(data, Tensor):
        source = as_operand(data).detach()
        wanted = dtypes.dtype_of(chosen_dtype(options, source._array.dtype))
        return finished(source.to(options.get("device"), wanted, copy=True), options)
    found: set[NumpyDtype] = set()
    data = _plain(data, found)
    dtype = chosen_dtype(options, functools.reduce(dtypes.promoted, found) if found else None)
    try:
        array = quiet().run(np.array, data, dtype, order="C")
    except OverflowError as error:
        raise RuntimeError(
            f"tensor: a value cannot be converted to {dtype} without overflow: {error}"
        ) from None
    return finished(wrap(array), options)


def as_tensor(data: Any, dtype: dtypes.dtype | None = None, device: DeviceLike = None) -> Tensor:
    """Return `data` as a tensor, sharing its memory and history if it is an array or a tensor of `dtype`."""
    if not isinstance(data, Tensor | np.ndarray):
        return tensor(data, dtype=dtype, device=device)
    source = as_operand(data)
    if device is not None or usable(None) is META:
        return source.to(usable(device), dtype=dtype)
    return source if dtype is None else cast(source, numpy_dtype(dtype))


def from_numpy(ndarray: Array) -> Tensor:
    """Return a tensor on the array's memory. Only a byte-swapped array is copied."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"from_numpy: expected an ndarray, got {type_name(ndarray)}")
    return wrap(native(ndarray).view())


def from_dlpack(ext_tensor: Any) -> Tensor:
    """Return a tensor on the memory of any CPU array that has `__dlpack__`, or of a DLPack capsule."""
    if type(ext_tensor).__name__ == "PyCapsule":
        capsule = ext_tensor
        ext_tensor = SimpleNamespace(__dlpack__=lambda **options: capsule)
    return from_numpy(np.from_dlpack(ext_tensor))


def empty(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return a tensor whose values are whatever its memory held."""
    return made(ops.empty, options, shape=checked_shape(sizes, size))


def full(size: Sequence[int], fill_value: Operand, **options: Unpack[Creation]) -> Tensor:
    """Return a tensor with `fill_value` everywhere, by default in that value's kind of dtype."""
    return _filled(checked_shape((size,)), fill_value, options, common_dtype([fill_value]))


def _filled(
    shape: tuple[int, ...], value: Operand, options: Creation, default: NumpyDtype | None = None
) -> Tensor:
    dtype = chosen_dtype(options, default)
    filling = fill_value("full", value, dtype)
    if usable(options.get("device")) is META:
        return finished(wrap(meta_array(shape, dtype)), options)
    return finished(dispatch(ops.full, filling, shape=shape), options)


def zeros(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return a tensor of zeros."""
    return _filled(checked_shape(sizes, size), 0, options)


def ones(
    *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return a tensor of ones."""
    return _filled(checked_shape(sizes, size), 1, options)


def empty_like(input: Tensor, **options: Unpack[Creation]) -> Tensor:
    """Return an uninitialised tensor with the shape and dtype of `input`."""
    return empty(size=input.shape, **like(input, options))


def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Creation]) -> Tensor:
    """Return `fill_value` in the shape and dtype of `input`."""
    return full(input.shape, fill_value, **like(input, options))


def zeros_like(input: Tensor, **options: Unpack[Creation]) -> Tensor:
    """Return zeros in the shape and dtype of `input`."""
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Creation]) -> Tensor:
    """Return ones in the shape and dtype of `input`."""
    return full_like(input, 1, **options)


def new_tensor(self: Tensor, data: Any, **options: Unpack[Creation]) -> Tensor:
    """Return a copy of `data` in this tensor's dtype."""
    return tensor(data, **like(self, options))


def new_empty(
    self: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return an uninitialised tensor of this tensor's dtype."""
    return empty(*sizes, size=size, **like(self, options))


def new_full(self: Tensor, size: Sequence[int], fill_value: Operand, **options: Unpack[Creation]) -> Tensor:
    """Return a tensor full of `fill_value`, in this tensor's dtype."""
    return full(size, fill_value, **like(self, options))


def new_zeros(
    self: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return zeros of this tensor's dtype."""
    return zeros(*sizes, size=size, **like(self, options))


def new_ones(
    self: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None, **options: Unpack[Creation]
) -> Tensor:
    """Return ones of this tensor's dtype."""
    return ones(*sizes, size=size, **like(self, options))


def new(self: Tensor, *arguments: Any, device: DeviceLike = None) -> Tensor:
    """Return what `Tensor(*arguments)` does, in this tensor's dtype."""
    return from_sizes_or_data(arguments, self.dtype, self.device if device is None else device)


def from_sizes_or_data(
    arguments: tuple[Any, ...], dtype: dtypes.dtype | None, device: DeviceLike = CPU
) -> Tensor:
    """Read a tensor class's arguments: lengths or a Size give an uninitialised tensor, all else is data."""
    dtype = dtype or dtypes.get_default_dtype()
    if len(arguments) == 1 and not isinstance(arguments[0], int | np.integer | placement.Size):
        if isinstance(arguments[0], float):
            raise TypeError("Tensor: expected lengths or a sequence of values, got a float; use tensor()")
        return as_tensor(arguments[0], dtype, getattr(arguments[0], "device", device))
    return empty(*arguments or (0,), dtype=dtype, device=device)


def _number(value: Any) -> Any:
    return value.item() if isinstance(value, Tensor | np.generic) else value


def arange(
    start: Operand = 0, end: Operand | None = None, step: Operand = 1, **options: Unpack[Creation]
) -> Tensor:
    """Count from `start` up to but not including `end`; a lone argument is the end."""
    first, last, stride = map(_number, (0, start, step) if end is None else (start, end, step))
    if not math.isfinite(last - first):
        raise RuntimeError(f"arange: cannot count from {first} to {last}")
    whole = not any(isinstance(value, float) for value in (first, last, stride))
    dtype = chosen_dtype(options, INT64 if whole else None)
    if dtype == INT64:
        first, last, stride, whole = int(first), int(last), int(stride), True
    # Integers count from a whole start in whole steps, or their spacing would be uneven.
    settings = dict(zip(("start", "step"), _ends(first, stride, dtype), strict=True))
    if settings["step"] == 0 or (last - first) * stride < 0:
        raise RuntimeError(f"arange: cannot count from {first} to {last} in steps of {step} in {dtype}")
    (count,) = checked_shape([-((first - last) // stride) if whole else math.ceil((last - first) / stride)])
    return made(ops.arange, options, dtype, count=count, **settings)


def _ends(start: Any, end: Any, dtype: NumpyDtype) -> tuple[Any, Any]:
    """Return two numbers, made whole if `dtype` holds integers."""
    start, end = _number(start), _number(end)
    if dtype.kind != "c" and (isinstance(start, complex) or isinstance(end, complex)):
        raise RuntimeError(f"cannot space values of {dtype} between complex numbers")
    return (start, end) if is_inexact(dtype) else (int(start), int(end))


def _spaced_dtype(start: Operand, end: Operand, options: Creation) -> NumpyDtype:
    return chosen_dtype(options, common_dtype([_number(start), _number(end), 1.0]))


def linspace(start: Operand, end: Operand, steps: int, **options: Unpack[Creation]) -> Tensor:
    """Return `steps` evenly spaced values from `start` to `end`."""
    dtype = _spaced_dtype(start, end, options)
    start, end = _ends(start, end, dtype)
    return made(ops.linspace, options, dtype, start=start, end=end, steps=checked_shape([steps])[0])


def logspace(
    start: Operand, end: Operand, steps: int, base: float = 10.0, **options: Unpack[Creation]
) -> Tensor:
    """Return `base` to the power of `steps` evenly spaced values from `start` to `end`."""
    dtype = _spaced_dtype(start, end, options)
    wide = dtypes.complex128 if dtype.kind == "c" else dtypes.float64
    return finished(
        cast(base ** linspace(*_ends(start, end, dtype), steps, dtype=wide, device=CPU), dtype), options
    )


def eye(n: int, m: int | None = None, **options: Unpack[Creation]) -> Tensor:
    """Return an `n` by `m` matrix with ones on the diagonal."""
    return made(ops.eye, options, shape=checked_shape((n, n if m is None else m)))


def tril_indices(row: int, col: int, offset: int = 0, **options: Unpack[Creation]) -> Tensor:
    """Return the rows, then the columns, of a matrix's elements on and below a diagonal."""
    return _positions(ones(row, col, dtype=dtypes.bool, device=CPU).tril(offset), options)


def triu_indices(row: int, col: int, offset: int = 0, **options: Unpack[Creation]) -> Tensor:
    """Return the rows, then the columns, of a matrix's elements on and above a diagonal."""
    return _positions(ones(row, col, dtype=dtypes.bool, device=CPU).triu(offset), options)


def _positions(mask: Tensor, options: Creation) -> Tensor:
    return finished(
        dispatch(convert, dispatch(nonzero, mask).t(), dtype=chosen_dtype(options, INT64)), options
    )
