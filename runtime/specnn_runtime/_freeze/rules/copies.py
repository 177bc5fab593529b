"""Rules for calls that only move values."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from specnn_runtime._freeze.graph import Call, Graph, Op, copy
from specnn_runtime._freeze.rules.formulas import reordered
from specnn_runtime._freeze.values import Buffer, Value, through
from specnn_runtime._operators.formula.operator import FormulaOperator
from specnn_runtime._operators.padding import pad
from specnn_runtime._operators.tensor.copies import assign, overwrite
from specnn_runtime._operators.tensor.joining import cat
from specnn_runtime._tensor.pointwise import PointwiseFunction

# The inputs whose layout may change, where that is not all. A product's others lie as its result does, and an
# indexed array reaches further than its view says.
_MOVABLE: dict[Any, slice] = {Op.PRODUCT: slice(1), Op.TAKE: slice(1, None), Op.PUT: slice(1, None)}


def without_overwriting(calls: Sequence[Call]) -> list[Call]:
    """Give a new buffer to each pointwise call that overwrites all of one, so that it may be moved."""
    latest: dict[Buffer, Buffer] = {}

    def renamed(values: tuple[Value | None, ...]) -> tuple[Value | None, ...]:
        return tuple([v._replace(buffer=latest.get(v.buffer, v.buffer)) if v else None for v in values])

    result = []
    for call in calls:
        inputs = renamed(call.inputs)
        is_pointwise = isinstance(call.op, PointwiseFunction | FormulaOperator)
        for value in filter(None, call.outputs):
            if value.buffer not in latest:
                latest[value.buffer] = value.buffer
            elif (is_pointwise or call.op in (assign, overwrite)) and value.is_whole:
                latest[value.buffer] = replace(value.buffer)
        result.append(replace(call, inputs=inputs, outputs=renamed(call.outputs)))
    return result


def as_copy(call: Call, graph: Graph) -> list[Call] | None:
    source, [target] = call.inputs[-1], call.outputs
    if source.dtype != target.dtype or len(source.shape) > len(target.shape):
        return None
    if call.op is pad and any(map(any, call.settings["margins"])):
        return None
    source = source.broadcast_to(target.shape)
    if source.buffer is not target.buffer:
        return [copy(source, target)]
    between = graph.new(target.shape, target.dtype)
    return [copy(source, between), copy(between, target)]


def with_a_buffer_of_its_own(call: Call, graph: Graph) -> list[Call] | None:
    """Let the model write to a copy of the result, so that the call itself may be moved."""
    [target] = call.outputs
    if graph.writer(target):
        return None
    result = graph.new(target.shape, target.dtype)
    return [replace(call, outputs=(result,)), copy(result, target)]


def stack_as_cat(call: Call, graph: Graph) -> list[Call]:
    axis = call.settings["axis"]

    def unsqueezed(part: Value) -> Value:
        shape, strides = part.shape, part.strides
        return part._replace(
            shape=(*shape[:axis], 1, *shape[axis:]), strides=(*strides[:axis], 0, *strides[axis:])
        )

    return [Call(cat, tuple(map(unsqueezed, call.inputs)), call.outputs, call.settings, call.names)]


def read_the_original(call: Call, graph: Graph) -> list[Call] | None:
    """Read what a copy was made from. A copy that all its readers skip drops out."""

    def original(value: Value | None) -> Any:
        made = graph.source(value, Op.COPY, call)
        return (value and made and through(value, made.outputs[0], made.inputs[0])) or value

    movable = range(len(call.inputs))[_MOVABLE.get(call.op, slice(None))]
    inputs = tuple([original(value) if n in movable else value for n, value in enumerate(call.inputs)])
    if inputs == call.inputs:
        return None
    moved = replace(call, inputs=inputs)
    return [
        reordered(moved, range(len(inputs[0].shape)), call.outputs[0]) if call.op is Op.FORMULA else moved
    ]


def computed_once(call: Call, graph: Graph, reader: Call, needed: list[Call]) -> Value:
    """Return the result of an earlier call just like this new one, or else add it to those `needed`."""
    output: Value = call.outputs[0]
    for twin in graph.readers(call.inputs[0]):
        if (twin.op, twin.inputs) == (call.op, call.inputs) and twin.position < reader.position:
            result: Value = twin.outputs[0]
            is_alike = result[1:] == output[1:] and twin.settings.get("tree") is call.settings.get("tree")
            if is_alike and graph.source(result, call.op, reader):
                return result
    needed.append(call)
    return output
