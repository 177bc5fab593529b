"""Turning what users pass into what operators take: tensors of one dtype, axes and shapes."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.binding import NUMBERS
from specnn_runtime._tensor.dispatching import dispatch, quiet
from specnn_runtime._tensor.dtypes import CATEGORY, numpy_dtype, promoted
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

_Function = TypeVar("_Function", bound=Callable[..., Any])

Number: TypeAlias = bool | int | float
Operand: TypeAlias = Tensor | Number
Dims: TypeAlias = int | Sequence[int] | None
NumpyDtype: TypeAlias = np.dtype[Any]

BOOL, INT64 = np.dtype(bool), np.dtype(np.int64)


def cast(tensor: Tensor, dtype: NumpyDtype) -> Tensor:
    """Return `tensor` in a NumPy dtype, itself if it already is."""
    return tensor if tensor._array.dtype == dtype else dispatch(copies.convert, tensor, dtype=dtype)


def floating(value: Tensor) -> Tensor:
    """Return a tensor of integers or booleans in the default dtype, and any other as it is."""
    tensor = as_operand(value)
    return tensor if tensor._array.dtype.kind == "f" else cast(tensor, numpy_dtype())


def constant(number: Any, dtype: NumpyDtype) -> Array:
    """Return a number as an array without axes. It wraps around or becomes infinite if it is too big."""
    if dtype.kind == "f" and -6e4 < number < 6e4:
        return np.array(number, dtype)
    return quiet().run(np.array(number).astype, dtype)


def fill_value(name: str, value: Operand, dtype: NumpyDtype) -> Tensor | Array:
    """Return a value to fill a tensor of `dtype` with; a number that does not fit is an error."""
    if not isinstance(value, NUMBERS):
        tensor = as_operand(value, f"{name}: value")
        if tensor._array.ndim:
            raise RuntimeError(
                f"{name}: value must be a number or have no axes, got shape {list(tensor.shape)}"
            )
        return cast(tensor, dtype)
    array = constant(value, dtype)
    if dtype.kind == "f":
        fits = abs(value) < 6e4 or np.isfinite(array) or not np.isfinite(float(value))
    else:
        fits = dtype.kind not in "iu" or -np.iinfo(dtype).max - 1 <= value <= np.iinfo(dtype).max
    if not fits:
        raise RuntimeError(f"{name}: value {value} cannot be converted to {dtype} without overflow")
    return array


def common_dtype(values: Sequence[Any]) -> NumpyDtype:
    """Apply torch's promotion: numbers, then tensors without axes, count only if of a higher category."""
    tiers: list[NumpyDtype | None] = [None, None, None]
    for value in values:
        if isinstance(value, NUMBERS):
            is_float = isinstance(value, float | np.floating)
            tier, dtype = (
                2,
                numpy_dtype() if is_float else BOOL if isinstance(value, bool | np.bool_) else INT64,
            )
        else:
            array = as_operand(value, "an operand that is not a number")._array
            tier, dtype = 0 if array.ndim else 1, array.dtype
        earlier = tiers[tier]
        tiers[tier] = dtype if earlier is None else promoted(earlier, dtype)
    return max((dtype for dtype in tiers if dtype is not None), key=lambda dtype: CATEGORY[dtype.kind])


def promote(*values: Any, to_float: bool = False) -> Sequence[Any]:
    """Return tensors and numbers as inputs of their common dtype."""
    if len(values) == 2 and isinstance(values[0], Tensor):
        first, second = values
        dtype = first._array.dtype
        if isinstance(second, Tensor):
            if dtype == second._array.dtype and (not to_float or dtype.kind == "f"):
                return values
        elif dtype.kind == "f" and type(second) in (float, int):
            return first, wrap(constant(second, dtype))
        elif dtype == INT64 and type(second) is int and not to_float and abs(second) < 2**63:
            return first, wrap(np.array(second, dtype))
    dtype = common_dtype(values)
    if to_float and dtype.kind != "f":
        dtype = numpy_dtype()
    return [
        wrap(constant(v, dtype)) if isinstance(v, NUMBERS) else cast(as_operand(v), dtype) for v in values
    ]


def axis_of(dim: int, ndim: int) -> int:
    """Return `dim` counted from the front. A tensor without axes answers to 0 and -1."""
    dim, count = operator.index(dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"dim out of range: expected {-count} to {count - 1}, got {dim}")
    return dim % count


def axes_of(dim: Dims, ndim: int) -> tuple[int, ...]:
    """Return the axes that `dim` names; None or an empty sequence names them all."""
    if dim is None:
        return tuple(range(ndim))
    axes = tuple([axis_of(one, ndim) for one in (dim if isinstance(dim, tuple | list) else (dim,))])
    if len(set(axes)) != len(axes):
        raise RuntimeError(f"dim must not name an axis twice, got {dim}")
    return axes if axes and ndim else tuple(range(ndim))


def integers(values: Sequence[Any], keyword: Sequence[int] | None = None) -> tuple[int, ...]:
    """Return integers that were passed one by one, as one sequence, or by keyword."""
    if keyword is not None:
        if values:
            raise TypeError("got sizes or dims both by position and by keyword")
        values = keyword
    elif len(values) == 1 and isinstance(values[0], tuple | list):
        values = values[0]
    return tuple(map(operator.index, values))


def numpy_keywords(function: _Function) -> _Function:
    """Let `function` take `axis` for `dim` and `keepdims` for `keepdim`, as torch's functions do."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            if "axis" in kwargs and "dim" not in kwargs:
                kwargs["dim"] = kwargs.pop("axis")
            if "keepdims" in kwargs and "keepdim" not in kwargs:
                kwargs["keepdim"] = kwargs.pop("keepdims")
        return function(*args, **kwargs)

    return call  # type: ignore[return-value]


def named(function: _Function, name: str, doc: str) -> _Function:
    """Give a function that a factory made its own name and docstring."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def owning(view: Tensor) -> Tensor:
    """Make a view of a temporary, which nothing else can see, a tensor in its own right."""
    view._base, view._unrecorded_view = None, False
    return view


def overwritten(input: Tensor, values: Tensor | Array) -> Tensor:
    """Write `values` over `input`, broadcasting and converting them, and return `input`."""
    return dispatch(copies.overwrite, input, values, into=input)
