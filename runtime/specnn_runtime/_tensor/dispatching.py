"""The one road from tensors to operators, where gradients are recorded and a tracer listens."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.kinds import FLOAT32, is_half
from specnn_runtime._operators.large.copying import contiguous, copied
from specnn_runtime._operators.tensor.checks import check
from specnn_runtime._tensor import precision, writing
from specnn_runtime._tensor.compact import is_compact, run_on_compact
from specnn_runtime._tensor.compact_array import CompactArray
from specnn_runtime._tensor.conjugation import for_complex, is_complex, run_by_parts
from specnn_runtime._tensor.generator import default_generator
from specnn_runtime._tensor.graph import Edge
from specnn_runtime._tensor.meta import run_on_meta
from specnn_runtime._tensor.modes import Tracer, quiet, state, tracing
from specnn_runtime._tensor.recording import attach, is_differentiable, record
from specnn_runtime._tensor.sealing import resealed, unsealed
from specnn_runtime._tensor.tensor import Tensor, native, wrap
from specnn_runtime._tensor.withheld import MetaArray

_ndarray = np.ndarray
# The dtypes that most calls have. Any other is looked at again, in case it is half precision or complex.
_USUAL = frozenset(map(np.dtype, (np.float32, np.float64, np.int64, np.bool_)))
_WITHOUT_MEMORY = {MetaArray: run_on_meta, CompactArray: run_on_compact}
_SYMPTOMS = (AttributeError, MemoryError)


def dispatch(op: Operator, /, *inputs: Any, into: Tensor | None = None, **settings: Any) -> Any:
    """Run `op` on tensors, arrays or Nones, and return a tensor, or a tuple if it has several outputs.

    With `into`, the first output is written to that tensor, which is returned in its place.
    """
    if op.name in precision.AUTOCAST_LOWERS and state.autocast is not None:
        inputs = precision.autocast_inputs(dispatch, inputs, state.autocast)
    if op.complex == "by_parts" and precision.holds(inputs[0], is_complex):
        return run_by_parts(dispatch, op, inputs, settings)
    # The tracer must hear the call as it will run, so whatever converts the inputs comes before this.
    if state.tracer is not None:
        if any(map(is_compact, (*inputs, into))):
            return run_on_compact(dispatch, op, inputs, into, settings)
        if precision.needs_float32(op, inputs):
            return precision.run_in_float32(dispatch, op, inputs, into, settings)
        return _dispatch_traced(state.tracer, op, inputs, into, settings)
    arrays: list[Any] = []
    tracked = False
    strided = op.strided
    for value in inputs:
        if isinstance(value, Tensor):
            if value._requires_grad or value._base is not None:
                tracked = True
            value = value._array
            if type(value) is not _ndarray and type(value) in _WITHOUT_MEMORY:
                return _WITHOUT_MEMORY[type(value)](dispatch, op, inputs, into, settings)
        elif value is None:
            arrays.append(None)
            continue
        else:
            value = _foreign(op, value, len(arrays))
        if value.dtype is not FLOAT32 and value.dtype not in _USUAL:
            if value.dtype.kind == "c":
                op = for_complex(op)
            elif not op.takes_half and is_half(value.dtype):
                run = run_on_compact if any(map(is_compact, inputs)) else precision.run_in_float32
                return run(dispatch, op, inputs, into, settings)
        arrays.append(value if strided or value.flags.carray else contiguous(value))

    edges = None
    if tracked and state.grad_enabled and op.backward is not None:
        edges = [value._edge() if isinstance(value, Tensor) else None for value in inputs]
        if not any(edges):
            edges = None
        elif op.narrowed is not None:
            op = op.narrowed(edges)
    if op.takes_out:
        settings["out"] = None
    if op.takes_recording:
        settings["recording"] = edges is not None
    if op.random:
        settings["seed"] = default_generator._next_seed()

    if into is not None or op.mutates:
        result = _run_writing(op, inputs, arrays, edges, into, settings)
    else:
        try:
            if op.view:  # It does no arithmetic for NumPy to warn of.
                results = op.forward(*arrays, **settings)
            else:
                results = quiet().run(op.forward, *arrays, **settings)
        except _SYMPTOMS as error:
            _raise_cause(op, arrays, error)
            raise
        if edges is None and type(results) is _ndarray:
            result = wrap(results)
        else:
            results, outputs = _wrap_outputs(op, results)
            if edges is not None:
                attach(record(op, edges, inputs, arrays, outputs, results, settings), outputs)
            result = outputs[0] if len(outputs) == 1 else tuple(outputs)
        if op.view and isinstance(inputs[0], Tensor):
            _mark_view(op, result, inputs[0])
    return result


def _dispatch_traced(
    tracer: Tracer, op: Operator, inputs: tuple[Any, ...], into: Any, settings: dict[str, Any]
) -> Any:
    with tracing(None):
        if into is not None or op.mutates or op.random or "generator" in settings:
            tracer.will_write(op, inputs, settings, into)
        *operands, target = unsealed((*inputs, into))
        result: Any = dispatch(op, *operands, into=target, **settings)
        result = tuple(map(resealed, result)) if type(result) is tuple else resealed(result)
        if op.view and result._base is not None:
            result._base = resealed(result._base)
        tracer.record(op, inputs, settings, into, result)
    return result


def check_values(require: Callable[..., None], tensor: Tensor, *details: Any) -> None:
    """Call `require(array, *details)`, which only raises or returns, in a way that a frozen model repeats."""
    if tensor.is_meta:
        return
    if state.tracer is None:
        require(tensor._array, *details)
    else:
        dispatch(check, tensor, require=require, details=details)


def _foreign(op: Operator, value: object, position: int) -> Array:
    if not isinstance(value, _ndarray):
        name = op.inputs[min(position, len(op.inputs) - 1)]
        raise TypeError(f"{op.name}: {name} must be a Tensor or an ndarray, got {type_name(value)}")
    return native(value)


def _raise_cause(op: Operator, arrays: list[Any], error: Exception) -> None:
    """Explain two failures that any operator can have. Looking only afterwards keeps good calls cheap."""
    if isinstance(error, MemoryError):
        raise RuntimeError(f"{op.name}: there is not enough memory: {error}") from None
    for name, array in zip(op.inputs, arrays, strict=False):
        if array is None and op.forward.__annotations__.get(name) in (Array, "Array"):
            raise TypeError(f"{op.name}: {name} must be a Tensor or an ndarray, got None") from None


def _wrap_outputs(op: Operator, results: Any) -> tuple[Sequence[Any], list[Any]]:
    # NumPy returns a scalar where we want an array without axes.
    if not op.extras and len(op.outputs) == 1:
        if results is None or type(results) is tuple:
            got = "None" if results is None else "several; name them in @operator(outputs=..., extras=...)"
            raise TypeError(f"{op.name}: forward must return one array, got {got}")
        output = wrap(np.asarray(results))
        return (output._array,), [output]
    expected = len(op.outputs) + len(op.extras)
    if not isinstance(results, tuple | list) or len(results) != expected:
        raise TypeError(f"{op.name}: forward must return {', '.join(op.outputs + op.extras)}")
    return results, [
        None if array is None else wrap(np.asarray(array)) for array in results[: len(op.outputs)]
    ]


def _mark_view(op: Operator, view: Tensor, source: Any) -> None:
    view._shared_clock = source._shared_clock or source._clock()
    if op.backward is not None:
        base = view._base = source if source._base is None else source._base
        view._base_node = base._node
        if source._unrecorded_view or not state.grad_enabled:
            view._unrecorded_view = True


def _run_writing(
    op: Operator,
    inputs: tuple[Any, ...],
    arrays: list[Any],
    edges: list[Edge | None] | None,
    into: Any,
    settings: dict[str, Any],
) -> Any:
    """Run an operator that overwrites `into`, or some of its inputs."""
    owners = [*inputs]
    mutated = writing.prepare_mutated(op, inputs, arrays) if op.mutates else ()
    if into is not None:
        if not isinstance(into, Tensor):
            into = wrap(writing.array_to_overwrite(op, into))
        elif type(into._array) is MetaArray:
            return run_on_meta(
                dispatch, op, inputs, into, {name: settings[name] for name in op.settings if name in settings}
            )
        elif is_compact(into):
            return run_on_compact(dispatch, op, inputs, into, settings)
        writing.require_writable(op.name, into, edges is not None)
        if edges is not None and op.saves:
            _copy_saved(op, owners, arrays, [into._array])
        if op.takes_out and writing.may_compute_in_place(into, inputs, arrays):
            settings["out"] = into._array

    try:
        results, outputs = _wrap_outputs(op, quiet().run(op.forward, *arrays, **settings))
    except _SYMPTOMS as error:
        _raise_cause(op, arrays, error)
        raise

    if mutated:
        writing.finish_mutated(op, inputs, arrays, mutated)
        if edges is not None and op.saves:
            # The next call will update these again, perhaps before backward runs.
            _copy_saved(op, owners, arrays, [arrays[position] for position in mutated])
    if into is not None:
        if results[0] is not into._array:
            quiet().run(writing.store, op.name, into._array, outputs[0]._array)
        into._bump_version()
        outputs[0] = into
    if edges is not None:
        if op.takes_out:
            settings["out"] = None  # The node keeps the settings.
        node = record(op, edges, owners, arrays, outputs, results, settings)
        if into is not None and is_differentiable(into):
            writing.record_write(into, node)
        attach(node, outputs, start=into is not None)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _copy_saved(op: Operator, owners: list[Any], arrays: list[Any], overwritten: list[Array]) -> None:
    """Give backward private copies of the inputs that it saves and that lie in `overwritten`."""
    for position, array in enumerate(arrays):
        if array is None or op.inputs[min(position, len(op.inputs) - 1)] not in op.saves:
            continue
        owner = owners[position]
        original = owner._array if isinstance(owner, Tensor) else array
        if any(np.may_share_memory(mine, other) for other in overwritten for mine in (array, original)):
            arrays[position], owners[position] = copied(array), None
