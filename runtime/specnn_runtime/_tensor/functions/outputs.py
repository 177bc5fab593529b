"""Writing a result to a tensor that exists: `out=`, and the in-place forms of composed functions."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.kinds import CATEGORY
from specnn_runtime._operators.tensor import copies
from specnn_runtime._tensor.conjugation import is_complex
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.dtypes import dtype
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.precision import holds
from specnn_runtime._tensor.tensor import Tensor, as_operand


def in_place(function: Callable[..., Tensor], input: Tensor, *args: Any, **kwargs: Any) -> Tensor:
    """Write `function(input, ...)` over `input`."""
    given = [input, *args, *kwargs.values()]
    recording = state.grad_enabled and any(
        isinstance(value, Tensor) and value.requires_grad for value in given
    )
    # Backward may need the values that are about to be lost.
    source = as_operand(input).clone() if recording else input
    return dispatch(copies.assign, function(source, *args, **kwargs), into=input)


def accepting_out(function: Callable[..., Any], namespace: str, name: str) -> Callable[..., Any]:
    """Return `function` with the keyword `out`, as the member `name` of a public namespace."""

    @functools.wraps(function)
    def call(*args: Any, out: Any = None, **kwargs: Any) -> Any:
        if out is None:
            return function(*args, **kwargs)
        if isinstance(out, Tensor) and _lacks_dtype(function, args, kwargs):
            kwargs["dtype"] = out.dtype
        return write_out(name, out, function(*args, **kwargs))

    call.__module__, call.__name__, call.__qualname__ = namespace, name, name
    return call


def _lacks_dtype(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Whether the call leaves its dtype open. A sum or a new tensor is then computed in that of `out`."""
    parameters = inspect.signature(function).parameters
    given = (*args, *kwargs.values())
    if any(isinstance(value, dtype) or holds(value, is_complex) for value in given):
        return False
    # Functions that make a tensor from nothing take it among their `options`.
    is_creation = "options" in parameters and not any(isinstance(value, Tensor) for value in given)
    return is_creation or "dtype" in parameters


def write_out(name: str, out: Any, result: Any) -> Any:
    """Store a tensor in `out`, or several in as many. Nothing is written unless all of them can be.

    The result is complete by now, so `out` may overlap the inputs in any way.
    """
    if isinstance(result, Tensor):
        targets, results = [out], [result]
    elif isinstance(out, tuple | list) and len(out) == len(result):
        targets, results = [*out], [*result]
    else:
        raise TypeError(f"{name}: out must be a tuple of {len(result)} tensors, got {type_name(out)}")
    for target, values in zip(targets, results, strict=True):
        _require_fitting(name, target, values)
    for target, values in zip(targets, results, strict=True):
        if target.shape != values.shape:
            _resize(name, target, values.shape)
        dispatch(copies.assign, values, into=target)
    return out if isinstance(result, Tensor) else getattr(result, "_make", tuple)(targets)


def _require_fitting(name: str, target: Any, values: Tensor) -> None:
    if not isinstance(target, Tensor):
        raise TypeError(f"{name}: out must be a Tensor, got {type_name(target)}")
    if state.grad_enabled and (target.requires_grad or values.requires_grad):
        raise RuntimeError(
            f"{name}: out= has no gradient, but one of the tensors requires grad; "
            "drop out=, or call this under no_grad()"
        )
    if CATEGORY[values._array.dtype.kind] > CATEGORY[target._array.dtype.kind]:
        raise RuntimeError(
            f"{name}: a result of {values.dtype} cannot be written to an out of {target.dtype}"
        )


def _resize(name: str, target: Tensor, shape: tuple[int, ...]) -> None:
    if not target._array.size:
        # NumPy forgets where an empty slice starts, so growing in place could overwrite its neighbours.
        target.set_(target.new_empty(shape))
        return
    message = f"{name}: out had the shape {list(target.shape)}, and was resized to {list(shape)}"
    warnings.warn(message, stacklevel=4)
    target.resize_(shape)
