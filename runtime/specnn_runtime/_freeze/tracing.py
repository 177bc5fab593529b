"""Tracing a model twice, since what differs from one call to the next cannot be planned."""

from collections.abc import Hashable
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.graph import Call, Constant, Graph
from specnn_runtime._freeze.memory import replica
from specnn_runtime._freeze.snapshot import OuterWeights
from specnn_runtime._freeze.structure import flatten, flatten_call, unflatten_call
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Tensor, no_grad, tracing


class Trace(NamedTuple):
    graph: Graph
    result: Hashable  # its description
    written: list[int]  # the places of the inputs that the model writes to
    changes_arguments: bool  # whether by that, or by changing a list, a dict or an attribute


def trace(model: Module, arguments: Hashable, arrays: list[Array], outer: OuterWeights) -> Trace:
    """Trace the model on these flattened arguments. Random generators are left as they were."""
    outer.require_unchanged()
    state = [tensor._array for tensor in chain(model.parameters(), model.buffers())]
    first = Tracer(state)
    second = Tracer(state, first)
    try:
        traced, again = (_trace_once(model, arguments, arrays, tracer) for tracer in (first, second))
    finally:
        for draws in (*second.draws.values(), *first.draws.values()):
            draws.stream.bit_generator.state = draws.state
    for index, calls in enumerate(zip_longest(traced.graph.calls, again.graph.calls)):
        if None in calls or not _same_call(*calls):
            _refuse_change(max(first.places, second.places, key=len)[index])
    if traced.result != again.result or not all(
        map(_same_operand, traced.graph.outputs, again.graph.outputs)
    ):
        _refuse_change(f"the result of {type(model).__name__}")
    # What both calls used has outlived one, and so is a weight of some kind.
    outer.watch((owner, sighting) for owner, sighting in second.outer.items() if first.outer.get(owner))
    return traced


def _trace_once(model: Module, arguments: Hashable, arrays: list[Array], tracer: Tracer) -> Trace:
    copies = [*map(replica, arrays)]
    inputs = [tracer.adopt(array) for array in copies]
    built: list[Any] = []
    args, keywords = unflatten_call(arguments, iter(copies), built)
    for value in built:
        if isinstance(value, Tensor):
            tracer.seal(value)
    try:
        with no_grad(), tracing(tracer):
            returned = model(*args, **keywords)
    except Exception as error:
        if tracer.refusal not in (None, error):
            raise tracer.refusal from error
        raise
    finally:
        tracer.finish()
    if tracer.refusal:
        raise tracer.refusal
    outputs: list[Array] = []
    result = flatten(returned, outputs)
    graph = Graph(inputs, tracer.calls, [tracer.operand(array) for array in outputs])
    buffers = {buffer for call in tracer.calls for buffer in call.writes}
    written = [place for place, value in enumerate(inputs) if value.buffer in buffers]
    return Trace(graph, result, written, bool(written) or not _is_intact(args, keywords, arguments, copies))


def _is_intact(args: tuple[Any, ...], keywords: dict[str, Any], arguments: Any, copies: list[Array]) -> bool:
    arrays: list[Array] = []
    try:
        now = flatten_call(args, keywords, arrays)
    except TypeError:
        return False
    return now == arguments and [*map(id, arrays)] == [*map(id, copies)]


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
