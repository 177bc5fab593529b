"""Tracing a model twice, since what differs from one call to the next cannot be planned."""

from collections.abc import Hashable
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from specnn_runtime._freeze.graph import Call, Constant, Graph
from specnn_runtime._freeze.structure import flatten, unflatten
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import no_grad, tracing


def trace(model: Module, arguments: Hashable, arrays: list[Array]) -> tuple[Graph, Hashable]:
    """Return the model's graph for these flattened arguments, and the description of its result."""
    first, graph, result = _trace_once(model, arguments, arrays, None)
    second, again, other_result = _trace_once(model, arguments, arrays, first)
    for index, calls in enumerate(zip_longest(graph.calls, again.calls)):
        if None in calls or not _same_call(*calls):
            _refuse_change(max(first.places, second.places, key=len)[index])
    if result != other_result or not all(map(_same_operand, graph.outputs, again.outputs)):
        _refuse_change(f"the result of {type(model).__name__}")
    return graph, result


def _trace_once(
    model: Module, arguments: Hashable, arrays: list[Array], earlier: Tracer | None
) -> tuple[Tracer, Graph, Hashable]:
    tracer = Tracer((tensor._array for tensor in chain(model.parameters(), model.buffers())), earlier)
    copies = [array.copy() for array in arrays]
    inputs = [tracer.adopt(array) for array in copies]
    args, keywords = unflatten(arguments, iter(copies))
    with no_grad(), tracing(tracer):
        returned = model(*args, **keywords)
    if tracer.refusal:
        raise tracer.refusal
    outputs: list[Array] = []
    result = flatten(returned, outputs)
    return tracer, Graph(inputs, tracer.calls, [tracer.operand(array) for array in outputs]), result


def _same_call(one: Call, other: Call) -> bool:
    operands = zip_longest((*one.inputs, *one.outputs), (*other.inputs, *other.outputs))
    # By their text, NaN equals NaN.
    same_settings = repr(one.settings) == repr(other.settings)
    return one.op is other.op and same_settings and all(_same_operand(*pair) for pair in operands)


def _same_operand(one: Any, other: Any) -> bool:
    if one is None or type(one) is not type(other):
        return one is other
    if isinstance(one, Constant):
        return (one.key is not None and one.key == other.key) or np.array_equal(
            one.array, other.array, equal_nan=True
        )
    return bool(one.buffer.number == other.buffer.number and one[1:] == other[1:])


def _refuse_change(place: str) -> None:
    raise RuntimeError(
        f"freeze: {place} differs between two calls on the same inputs; a plan cannot follow that"
    )
