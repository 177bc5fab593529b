"""Operators on meta tensors.

No operator has a rule for its results' shapes and dtypes. It is run on made-up values instead, twice, so
that a shape which depends on the values is noticed.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import NumpyDtype
from specnn_runtime._tensor import writing
from specnn_runtime._tensor.generator import Generator
from specnn_runtime._tensor.graph import Node
from specnn_runtime._tensor.modes import no_grad, state
from specnn_runtime._tensor.precision import Dispatch
from specnn_runtime._tensor.recording import attach, is_differentiable
from specnn_runtime._tensor.tensor import Tensor, wrap
from specnn_runtime._tensor.withheld import MetaArray, meta_array, refuse_meta

Shape: TypeAlias = tuple[int, ...]
# A miniature keeps axes up to this length as they are.
_SHORT = 8


class _Layout(NamedTuple):
    shape: Shape
    dtype: NumpyDtype


_Layouts: TypeAlias = list[_Layout | None]
_Trial: TypeAlias = Callable[[Sequence[Any]], _Layouts]


def run_on_meta(
    dispatch: Dispatch, op: Operator, inputs: tuple[Any, ...], into: Any, settings: dict[str, Any]
) -> Any:
    """Dispatch an operator of whose tensors some are on the meta device. So are all its results."""
    written = [value for name, value in zip(op.inputs, inputs, strict=False) if name in op.mutates]
    if not all(value is None or _is_meta(value) for value in (into, *written)):
        refuse_meta(f"{op.name}: cannot copy out of a meta tensor")
    if "generator" in settings:
        settings = {**settings, "generator": Generator()}

    @no_grad()
    def run(operands: Sequence[Any]) -> tuple[Any, ...]:
        results = dispatch(op, *operands, **settings)
        return results if type(results) is tuple else (results,)

    def trial(operands: Sequence[Any]) -> _Layouts:
        return [None if one is None else _Layout(one._array.shape, one._array.dtype) for one in run(operands)]

    outputs: list[Any]
    if op.view:
        view: Any = MetaArray(run([inputs[0]._array.outline, *inputs[1:]])[0]._array)
        outputs = [wrap(view)]
    else:
        layouts = _from_miniatures(trial, inputs) or _from_full_size(op.name, trial, inputs)
        outputs = [layout and wrap(meta_array(*layout)) for layout in layouts]
    edges = [value._edge() for value in inputs if isinstance(value, Tensor)]
    recording = state.grad_enabled and op.backward is not None and any(edges)
    if into is not None:
        writing.require_writable(op.name, into, recording)
        writing.require_storable(op.name, into._array, outputs[0]._array)
        outputs[0] = into
    if recording and any(map(is_differentiable, outputs)):
        attach(Node(op.name, lambda *gradients: refuse_meta("backward"), edges, {}), outputs)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _is_meta(value: Any) -> bool:
    return isinstance(value, Tensor) and value.is_meta


def _layout_of(value: Any) -> _Layout:
    array = value._array if isinstance(value, Tensor) else value
    return _Layout(array.shape, array.dtype)


def _identity(shape: Shape, dtype: NumpyDtype) -> Array:
    """Values for what refuses zeros: they have an inverse, and some are true and some are not."""
    values = np.zeros(shape, dtype)
    if len(shape) < 2:
        values.reshape(-1)[::2] = 1
    else:
        diagonal = np.arange(min(shape[-2:]))
        values[..., diagonal, diagonal] = 1
    return values


_FILLERS: tuple[Callable[[Shape, NumpyDtype], Array], ...] = (np.zeros, _identity)


def _from_miniatures(trial: _Trial, inputs: tuple[Any, ...]) -> _Layouts | None:
    """Spare a model's weights a run at full size, if the results only take the inputs' broadcast shape."""
    given = [None if value is None else _layout_of(value) for value in inputs]
    shapes = [layout.shape for layout in given if layout]
    long = sorted({length for shape in shapes for length in shape if length > _SHORT})
    if not long:
        return None
    try:
        whole = np.broadcast_shapes(*shapes)
        for extra, filler in enumerate(_FILLERS, 1):
            # Lengths that differ still do, and each differs between the two trials.
            shorter = {length: _SHORT + extra + 2 * rank for rank, length in enumerate(long)}
            operands = [
                filler(_resized(layout.shape, shorter), layout.dtype) if layout and layout.shape else value
                for value, layout in zip(inputs, given, strict=True)
            ]
            results = trial([filler(*_layout_of(one)) if _is_meta(one) else one for one in operands])
            if any(result and result.shape != _resized(whole, shorter) for result in results):
                return None
    except (RuntimeError, ValueError, IndexError):
        return None
    return [result and _Layout(whole, result.dtype) for result in results]


def _resized(shape: Shape, lengths: dict[int, int]) -> Shape:
    return tuple([lengths.get(length, length) for length in shape])


def _from_full_size(name: str, trial: _Trial, inputs: tuple[Any, ...]) -> _Layouts:
    found, errors = [], []
    for filler in _FILLERS:
        try:
            found.append(trial([filler(*_layout_of(one)) if _is_meta(one) else one for one in inputs]))
        except (RuntimeError, ValueError, IndexError) as error:
            errors.append(error)
    if not found:
        raise errors[0]
    if found[0] != found[-1]:
        refuse_meta(f"{name}, whose result's shape depends on values")
    return found[0]
