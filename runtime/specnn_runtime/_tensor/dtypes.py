"""Element types, and torch's rules for combining them."""

import builtins
from functools import cached_property

import numpy as np

from specnn_runtime._native.locks import import_late
from specnn_runtime._operators.kinds import CATEGORY, FLOAT32, NumpyDtype, float_limits, is_floating, is_half
from specnn_runtime._tensor import naming

BY_NAME: dict[str, "dtype"] = {}
_BY_NUMPY: dict[NumpyDtype, "dtype"] = {}


class dtype:
    """The type of a tensor's elements, such as `specnn.float32`."""

    __module__ = "specnn"

    def __init__(
        self, name: str, itemsize: builtins.int, code: str, legacy: str | None = None, library: str = "numpy"
    ) -> None:
        """`code` is safetensors' name, `legacy` the one in FloatTensor, and `library` defines the type."""
        self._name, self._code, self._legacy, self._library = name, code, legacy, library
        self.itemsize = itemsize
        self.is_floating_point = "float" in name
        self.is_complex = "complex" in name
        self.is_signed = not name.startswith(("uint", "bool"))
        BY_NAME[name] = self

    @cached_property
    def _numpy(self) -> NumpyDtype:
        # Found on first use, since importing ml_dtypes slows start-up.
        return np.dtype(getattr(import_late(self._library), self._name))

    def to_real(self) -> "dtype":
        """Return the dtype of the real part."""
        return dtype_of(float_limits(self._numpy).dtype) if self.is_complex else self

    def to_complex(self) -> "dtype":
        """Return the smallest complex dtype that holds these values."""
        return promote_types(self, complex64)

    def __repr__(self) -> str:
        return f"{naming.library}.{self._name}"

    def __reduce__(self) -> str:
        return self._name


# The table of dtypes. A new one is a row here, and its name in specs/exports/tensor.yaml.
bool = dtype("bool", 1, "BOOL", "Bool")
uint8 = dtype("uint8", 1, "U8", "Byte")
uint16 = dtype("uint16", 2, "U16")
uint32 = dtype("uint32", 4, "U32")
uint64 = dtype("uint64", 8, "U64")
int8 = dtype("int8", 1, "I8", "Char")
int16 = short = dtype("int16", 2, "I16", "Short")
int32 = int = dtype("int32", 4, "I32", "Int")
int64 = long = dtype("int64", 8, "I64", "Long")
float8_e4m3fn = dtype("float8_e4m3fn", 1, "F8_E4M3", library="ml_dtypes")
float8_e5m2 = dtype("float8_e5m2", 1, "F8_E5M2", library="ml_dtypes")
bfloat16 = dtype("bfloat16", 2, "BF16", "BFloat16", library="ml_dtypes")
float16 = half = dtype("float16", 2, "F16", "Half")
float32 = float = dtype("float32", 4, "F32", "Float")
float64 = double = dtype("float64", 8, "F64", "Double")
complex64 = cfloat = dtype("complex64", 8, "C64", "ComplexFloat")
complex128 = cdouble = dtype("complex128", 16, "C128", "ComplexDouble")

TENSOR_TYPES = {row: f"{row._legacy}Tensor" for row in BY_NAME.values() if row._legacy}
_PYTHON_TYPES: dict[object, dtype] = {
    builtins.bool: bool,
    builtins.int: int64,
    builtins.float: float64,
    complex: complex128,
}

_default = float32


def get_default_dtype() -> dtype:
    """Return the dtype that floating-point tensors get when none is asked for."""
    return _default


def set_default_dtype(d: dtype, /) -> None:
    """Choose the dtype that floating-point tensors get when none is asked for."""
    global _default
    if not is_floating(numpy_dtype(d)):
        raise TypeError(f"set_default_dtype: expected a floating-point dtype, got {d}")
    _default = _PYTHON_TYPES.get(d, d)


def numpy_dtype(d: dtype | None = None) -> NumpyDtype:
    """Return NumPy's counterpart of `d`, or of the default dtype."""
    if d is None:
        d = _default
    elif not isinstance(d, dtype):
        if not isinstance(d, type) or d not in _PYTHON_TYPES:
            raise TypeError(f"dtype: expected a specnn dtype such as specnn.float32, got {d!r}")
        d = _PYTHON_TYPES[d]
    return d._numpy


def dtype_of(numpy: NumpyDtype) -> dtype:
    """Return our counterpart of a NumPy dtype in native byte order."""
    try:
        return _BY_NUMPY[numpy]
    except KeyError:
        found = BY_NAME.get(numpy.name)
    if found is None or found._numpy != numpy:
        raise TypeError(f"expected booleans or numbers of one of specnn's dtypes, got an array of {numpy}")
    return _BY_NUMPY.setdefault(numpy, found)


def promoted(first: NumpyDtype, second: NumpyDtype) -> NumpyDtype:
    """Return the dtype of a result. Unlike in NumPy, an integer never widens a float."""
    if first == second:
        return first
    lower, higher = (first, second) if CATEGORY[first.kind] <= CATEGORY[second.kind] else (second, first)
    if CATEGORY[lower.kind] < CATEGORY[higher.kind] and not is_floating(lower):
        return higher
    common = np.promote_types(*(FLOAT32 if is_half(side) else side for side in (first, second)))
    if CATEGORY[common.kind] != CATEGORY[higher.kind]:
        raise RuntimeError(f"no dtype holds both {first} and {second}; convert one of them")
    return common


def promote_types(type1: dtype, type2: dtype) -> dtype:
    """Return the dtype of arithmetic between tensors of these two dtypes."""
    return dtype_of(promoted(numpy_dtype(type1), numpy_dtype(type2)))


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype | None = None) -> None:
        numpy = numpy_dtype(type)
        if CATEGORY[numpy.kind] < CATEGORY["f"]:
            raise TypeError(f"finfo: expected a floating-point dtype, got {type}; use iinfo")
        limits = float_limits(numpy)
        self.dtype = limits.dtype.name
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
