"""Element types, and torch's rules for combining them."""

import builtins
from typing import Any

import numpy as np


class dtype:
    """The type of a tensor's elements, such as `specnn.float32`."""

    __module__ = "specnn"

    def __init__(self, name: str) -> None:
        self._name = name
        self.is_floating_point = "float" in name
        self.is_complex = False
        self.is_signed = not name.startswith(("uint", "bool"))
        # NumPy has no bfloat16. The name exists so that code may compare a dtype with it.
        self._numpy: np.dtype[Any] | None = None if name == "bfloat16" else np.dtype(name)
        self.itemsize = 2 if self._numpy is None else self._numpy.itemsize
        if self._numpy is not None:
            _BY_NUMPY[self._numpy] = self

    def __repr__(self) -> str:
        return f"specnn.{self._name}"

    def __reduce__(self) -> str:
        return self._name


_BY_NUMPY: dict[np.dtype[Any], dtype] = {}

bool = dtype("bool")
uint8 = dtype("uint8")
uint16 = dtype("uint16")
uint32 = dtype("uint32")
uint64 = dtype("uint64")
int8 = dtype("int8")
int16 = short = dtype("int16")
int32 = int = dtype("int32")
int64 = long = dtype("int64")
bfloat16 = dtype("bfloat16")
float16 = half = dtype("float16")
float32 = float = dtype("float32")
float64 = double = dtype("float64")

TENSOR_TYPES = {
    float32: "FloatTensor",
    float64: "DoubleTensor",
    float16: "HalfTensor",
    int64: "LongTensor",
    int32: "IntTensor",
    int16: "ShortTensor",
    int8: "CharTensor",
    uint8: "ByteTensor",
    bool: "BoolTensor",
}
_PYTHON_TYPES: dict[object, dtype] = {builtins.bool: bool, builtins.int: int64, builtins.float: float64}
# A value may be cast to its own category or a higher one.
CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2}

_default = float32


def get_default_dtype() -> dtype:
    """Return the dtype that floating-point tensors get when none is asked for."""
    return _default


def set_default_dtype(d: dtype, /) -> None:
    """Choose the dtype that floating-point tensors get when none is asked for."""
    global _default
    if numpy_dtype(d).kind != "f":
        raise TypeError(f"set_default_dtype: expected a floating-point dtype, got {d}")
    _default = _PYTHON_TYPES.get(d, d)


def numpy_dtype(d: dtype | None = None) -> np.dtype[Any]:
    """Return NumPy's counterpart of `d`, or of the default dtype."""
    if d is None:
        d = _default
    elif not isinstance(d, dtype):
        if not isinstance(d, type) or d not in _PYTHON_TYPES:
            raise TypeError(f"dtype: expected a specnn dtype such as specnn.float32, got {d!r}")
        d = _PYTHON_TYPES[d]
    if d._numpy is None:
        raise TypeError(f"dtype: tensors cannot hold {d}; use specnn.float32")
    return d._numpy


def dtype_of(numpy: np.dtype[Any]) -> dtype:
    """Return our counterpart of a NumPy dtype in native byte order."""
    try:
        return _BY_NUMPY[numpy]
    except KeyError:
        raise TypeError(f"expected booleans, integers or floats, got an array of {numpy}") from None


def promoted(first: np.dtype[Any], second: np.dtype[Any]) -> np.dtype[Any]:
    """Return the dtype of a result. Unlike in NumPy, an integer never widens a float."""
    if CATEGORY[first.kind] != CATEGORY[second.kind]:
        return first if CATEGORY[first.kind] > CATEGORY[second.kind] else second
    return np.promote_types(first, second)


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """Return the dtype of arithmetic between tensors of these two dtypes."""
    return dtype_of(promoted(numpy_dtype(type1), numpy_dtype(type2)))


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype | None = None) -> None:
        numpy = numpy_dtype(type)
        if numpy.kind != "f":
            raise TypeError(f"finfo: expected a floating-point dtype, got {type}; use iinfo")
        limits = np.finfo(numpy)
        self.dtype = numpy.name
        self.bits = limits.bits
        self.eps = builtins.float(limits.eps)
        self.max = builtins.float(limits.max)
        self.min = builtins.float(limits.min)
        self.tiny = self.smallest_normal = builtins.float(limits.tiny)
        self.resolution = 10.0**-limits.precision


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        numpy = numpy_dtype(type)
        if numpy.kind not in "iu":
            raise TypeError(f"iinfo: expected an integer dtype, got {type}; use finfo")
        limits = np.iinfo(numpy)
        self.dtype, self.bits, self.max, self.min = numpy.name, limits.bits, limits.max, limits.min
