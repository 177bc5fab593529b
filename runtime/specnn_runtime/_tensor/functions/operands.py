"""Turning what users pass into what operators take: tensors of one dtype, axes and shapes."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.kinds import CATEGORY, FLOAT32, NumpyDtype, is_floating, is_half, is_inexact
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.binding import NUMBERS
from specnn_runtime._tensor.dispatching import check_values, dispatch
from specnn_runtime._tensor.dtypes import numpy_dtype, promoted
from specnn_runtime._tensor.modes import quiet
from specnn_runtime._tensor.precision import holds, result_dtype
from specnn_runtime._tensor.tensor import Tensor, as_operand, wrap

_Function = TypeVar("_Function", bound=Callable[..., Any])

Number: TypeAlias = bool | int | float
Operand: TypeAlias = Tensor | Number | complex
Dims: TypeAlias = int | Sequence[int] | None

BOOL, INT64, COMPLEX64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.complex64)


def cast(tensor: Tensor, dtype: NumpyDtype) -> Tensor:
    """Return `tensor` in a NumPy dtype, itself if it already is."""
    return tensor if tensor._array.dtype == dtype else dispatch(copies.convert, tensor, dtype=dtype)


def floating(value: Tensor) -> Tensor:
    """Return a tensor of integers or booleans in the default dtype, and any other as it is."""
    if isinstance(value, Tensor) and value._array.dtype is FLOAT32:
        return value
    tensor = as_operand(value)
    return tensor if is_inexact(tensor._array.dtype) else cast(tensor, numpy_dtype())


def constant(number: Any, dtype: NumpyDtype) -> Array:
    """Return a number as an array without axes. It wraps around or becomes infinite if it is too big."""
    if dtype.kind == "f" and -6e4 < number < 6e4:
        return np.array(number, dtype)
    return quiet().run(np.array(float(number) if is_floating(dtype) else number).astype, dtype)


def fill_value(name: str, value: Operand, dtype: NumpyDtype) -> Tensor | Array:
    """Return a value to fill a tensor of `dtype` with; a number that does not fit is an error."""
    if not isinstance(value, NUMBERS):
        tensor = as_operand(value, f"{name}: value")
        if tensor._array.ndim:
            raise RuntimeError(
                f"{name}: value must be a number or have no axes, got shape {list(tensor.shape)}"
            )
        return cast(tensor, dtype)
    number: Any = value
    if dtype.kind in "bc":
        return constant(number, dtype)
    if is_floating(dtype):
        array = constant(number.real, dtype)
        fits = abs(number) < 400 or np.isfinite(array) or not math.isfinite(number.real)
    else:
        # As in torch, -1 fills an unsigned tensor with its largest value.
        fits = -np.iinfo(dtype).max - 1 <= number.real <= np.iinfo(dtype).max
        array = constant(number.real if fits else 0, dtype)
    if not fits or number.imag:
        raise RuntimeError(f"{name}: value {value} cannot be converted to {dtype} without overflow")
    return array


def _number_dtype(number: Any) -> NumpyDtype:
    if isinstance(number, float | np.floating):
        return numpy_dtype()
    if isinstance(number, complex | np.complexfloating):
        return promoted(numpy_dtype(), COMPLEX64)
    return BOOL if isinstance(number, bool | np.bool_) else INT64


def common_dtype(values: Sequence[Any]) -> NumpyDtype:
    """Apply torch's promotion: numbers, then tensors without axes, count only if of a higher category."""
    tiers: list[NumpyDtype | None] = [None, None, None]
    for value in values:
        if isinstance(value, NUMBERS):
            tier, dtype = 2, _number_dtype(value)
        else:
            array = as_operand(value, "an operand that is not a number")._array
            tier, dtype = 0 if array.ndim else 1, array.dtype
        earlier = tiers[tier]
        tiers[tier] = dtype if earlier is None else promoted(earlier, dtype)
    common, *lower_tiers = (dtype for dtype in tiers if dtype is not None)
    for dtype in lower_tiers:
        if CATEGORY[dtype.kind] > CATEGORY[common.kind]:
            # Floats that become complex keep their precision.
            common = promoted(common, COMPLEX64) if is_floating(common) else dtype
    return common


def promote(*values: Any, to_float: bool = False, wraps: bool = False) -> Sequence[Any]:
    """Return tensors and numbers as inputs of their common dtype.

    A number, or a tensor without axes, that an integer dtype cannot hold is an error, unless the operation
    `wraps` around anyway, as a sum does. Beside half precision they stay float32, in which dispatch computes.
    """
    if len(values) == 2 and isinstance(values[0], Tensor):
        first, second = values
        dtype = first._array.dtype
        if isinstance(second, Tensor):
            if dtype == second._array.dtype and (not to_float or dtype.kind == "f"):
                return values
        elif dtype.char in "fd" and type(second) in (float, int):
            return first, wrap(constant(second, dtype))
        elif dtype == INT64 and type(second) is int and not to_float and abs(second) < 2**63:
            return first, wrap(np.array(second, dtype))
    dtype = common_dtype(values)
    if to_float and not is_inexact(dtype):
        dtype = numpy_dtype()
    if is_half(dtype) and not all(isinstance(value, NUMBERS) for value in values):
        return [_beside_half(value, dtype) for value in values]
    for value in () if wraps else _possible_misfits(values, dtype):
        if isinstance(value, NUMBERS):
            _require_fit(value, dtype)
        else:
            check_values(_require_fit, as_operand(value), dtype)
    return [_as_input(value, dtype) for value in values]


def comparable(*values: Any) -> Sequence[Any]:
    """Do `promote` for an operation that only compares, and so may use a dtype that holds every value."""
    if isinstance(values[0], Tensor) and values[0]._array.ndim and values[0]._array.dtype.char in "fd":
        return promote(*values)
    dtype = common_dtype(values)
    dtype = INT64 if _possible_misfits(values, dtype) else dtype
    return [_as_input(value, dtype) for value in values]


def _as_input(value: Any, dtype: NumpyDtype) -> Tensor:
    return wrap(constant(value, dtype)) if isinstance(value, NUMBERS) else cast(as_operand(value), dtype)


def _beside_half(value: Any, dtype: NumpyDtype) -> Tensor:
    if isinstance(value, NUMBERS):
        number = wrap(constant(value, FLOAT32))
        number._wrapped_number = True
        return number
    tensor = as_operand(value)
    is_wider_float = is_floating(tensor._array.dtype) and tensor._array.dtype != dtype
    return cast(tensor, FLOAT32 if is_wider_float else dtype)


def _possible_misfits(values: Sequence[Any], dtype: NumpyDtype) -> list[Any]:
    """Return the numbers that an integer `dtype` cannot hold, and the tensors without axes that it may not.

    No tensor's value is read, so that the choice holds for every call of a frozen model.
    """

    def may_misfit(value: Any) -> bool:
        if isinstance(value, NUMBERS):
            return not _fits(value, dtype)
        array = as_operand(value)._array
        return not array.ndim and not np.can_cast(array.dtype, dtype)

    return [*filter(may_misfit, values)] if dtype.kind in "iu" else []


def _fits(scalar: Any, dtype: NumpyDtype) -> bool:
    limits = np.iinfo(dtype)
    return limits.min <= int(scalar) <= limits.max


def _require_fit(scalar: Any, dtype: NumpyDtype) -> None:
    if not _fits(scalar, dtype):
        raise RuntimeError(f"value {int(scalar)} cannot be converted to {dtype} without overflow")


def rounded_once(function: _Function) -> _Function:
    """Have a function of several steps take them all in float32, if its tensors are in half precision."""

    def widened(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(widened, value))
        return cast(as_operand(value), FLOAT32) if holds(value, is_half) else value

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values()]
        given += [item for value in given if type(value) in (tuple, list) for item in value]
        if not any(holds(value, is_half) for value in given) or kwargs.get("dtype"):
            return function(*args, **kwargs)
        dtype = result_dtype(given)

        def rounded(output: Any) -> Any:
            if isinstance(output, tuple):
                return getattr(output, "_make", tuple)(map(rounded, output))
            return cast(output, dtype) if holds(output, FLOAT32.__eq__) and is_half(dtype) else output

        return rounded(function(*widened(args), **{key: widened(value) for key, value in kwargs.items()}))

    return call  # type: ignore[return-value]


def axis_of(dim: int, ndim: int) -> int:
    """Return `dim` counted from the front. A tensor without axes answers to 0 and -1."""
    if type(dim) is int and -ndim <= dim < ndim:
        return dim % ndim
    dim, count = operator.index(dim), ndim or 1
    if not -count <= dim < count:
        raise IndexError(f"dim out of range: expected {-count} to {count - 1}, got {dim}")
    return dim % count


def axes_of(dim: Dims, ndim: int) -> tuple[int, ...]:
    """Return the axes that `dim` names; None or an empty sequence names them all."""
    if dim is None:
        return tuple(range(ndim))
    if type(dim) is int and -ndim <= dim < ndim:
        return (dim % ndim,)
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
