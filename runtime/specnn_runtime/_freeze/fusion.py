"""Merging calls into the product or the normalisation next to them, so that their results stay in cache."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from specnn_runtime._freeze.activation import as_elementwise
from specnn_runtime._freeze.graph import Buffer, Call, Constant, Graph, Value, buffers_of, copy, is_same
from specnn_runtime._operators.batch_norm import batch_norm_inference
from specnn_runtime._operators.convolution import convolution
from specnn_runtime._operators.layer_norm import layer_norm
from specnn_runtime._operators.matmul import linear
from specnn_runtime._tensor.functions.arithmetic import add_op


def has_fixed_weights(call: Call) -> bool:
    """Whether it takes one non-empty float array that varies, and otherwise only constants."""
    source, output = call.inputs[0], call.outputs[0]
    if not isinstance(source, Value) or not isinstance(output, Value) or buffers_of(*call.inputs[1:]):
        return False
    return source.dtype == output.dtype and source.dtype.char in "fd" and 0 not in source.shape + output.shape


def is_product(call: Call) -> bool:
    return call.op in (convolution, linear) and has_fixed_weights(call)


def _other_term(call: Call, result: Value) -> Value | None:
    """If `call` adds another array of the same shape to `result`, return that array."""
    if call.op is not add_op or not any(is_same(term, result) for term in call.inputs):
        return None
    other = call.inputs[is_same(call.inputs[0], result)]
    if not isinstance(other, Value) or other.buffer is result.buffer:
        return None
    return other if (other.shape, other.dtype) == (result.shape, result.dtype) else None


def _absorbed(product: Call, result: Value, follower: Call) -> Call | None:
    """Return `product` with `follower`, which reads its `result`, fused in; or None if that cannot be."""
    # Is axis 1 of the result the one along which the product's filters lie?
    has_channels = len(result.shape) == product.settings.get("dims", 0) + 2
    is_unary = is_same(follower.inputs[0], result) and has_fixed_weights(follower)
    if product.activation:
        return None
    if follower.op is batch_norm_inference:
        is_first = not product.normalization and not product.residual
        return replace(product, normalization=follower) if is_unary and has_channels and is_first else None
    if product.settings.get("transposed"):
        return None
    if is_unary and (formula := as_elementwise(follower.op)):
        constants = [operand for operand in follower.inputs if isinstance(operand, Constant)]
        by_channel = (
            has_channels
            and product.op is convolution
            and len(constants) == [*formula.along.values()].count(1)
        )
        fits = by_channel or all(constant.array.size == 1 for constant in constants)
        return replace(product, activation=replace(follower, op=formula)) if fits else None
    other = _other_term(follower, result)
    # The depthwise kernels cannot add to their output.
    if other is None or product.residual or product.settings.get("groups", 1) > 1:
        return None
    return replace(product, residual=other)


def _normalized_sum(total: Call, result: Value, follower: Call) -> Call | None:
    """Return `follower`, if it is a LayerNorm of the `result` of `total`, with the two terms as inputs."""
    if (
        follower.op is not layer_norm
        or not is_same(follower.inputs[0], result)
        or not has_fixed_weights(follower)
    ):
        return None
    terms = [term for term in total.inputs if isinstance(term, Value) and term.is_whole]
    if [(term.shape, term.dtype) for term in terms] != [(result.shape, result.dtype)] * 2:
        return None
    return replace(follower, inputs=(terms[0], *follower.inputs[1:]), summand=terms[1])


def _merged(call: Call, follower: Call) -> Call | None:
    result, output = call.outputs[0], follower.outputs[0]
    if not isinstance(result, Value) or not isinstance(output, Value) or not output.is_whole:
        return None
    is_alike = (output.shape, output.dtype) == (result.shape, result.dtype)
    if not is_alike or not follower.inputs or output.buffer in buffers_of(*call.inputs):
        return None
    merged = (_normalized_sum if call.op is add_op else _absorbed)(call, result, follower)
    return merged and replace(merged, outputs=(output,), in_place=False)


def fuse(graph: Graph) -> Graph:
    """Merge each call into the next one that uses its result, at that one's place, for as long as it can."""
    calls: list[Call | None] = [*graph.calls]
    returned = set(buffers_of(*graph.outputs))
    uses: dict[Buffer, list[int]] = defaultdict(list)
    for index, call in enumerate(graph.calls):
        for buffer in dict.fromkeys(call.reads + call.writes):
            uses[buffer].append(index)
    for index in range(len(calls)):
        current = calls[index]
        if current is None or len(current.writes) != 1 or not (is_product(current) or current.op is add_op):
            continue
        (buffer,) = current.writes
        later = [use for use in uses[buffer] if use > index]
        follower = calls[later[0]] if later else None
        if follower is None or follower.op is not graph.calls[later[0]].op or follower.summand:
            continue
        is_still_needed = buffer not in follower.writes and (len(later) > 1 or buffer in returned)
        between = [call for call in calls[index + 1 : later[0]] if call]
        if is_still_needed or any(written in current.reads for call in between for written in call.writes):
            continue
        if merged := _merged(current, follower):
            calls[index], calls[later[0]] = None, merged
            for read in merged.reads:
                uses[read] = sorted({*uses[read], later[0]})
    return replace(graph, calls=[call for call in calls if call])


def with_dense_inputs(graph: Graph) -> Graph:
    """Give a strided input a contiguous buffer, unless the model has views of it or writes to it."""
    written = {buffer for call in graph.calls for buffer in call.writes}
    used = [*graph.outputs, *(operand for call in graph.calls for operand in call.inputs)]
    dense = {
        value.buffer: Value.filling(value.buffer.number, value.shape, value.dtype)
        for value in graph.inputs
        if not value.is_whole
        and value.buffer not in written
        and all(operand == value for operand in used if value.buffer in buffers_of(operand))
    }

    def moved(operands: Iterable[Any]) -> list[Any]:
        return [dense.get(value.buffer, value) if isinstance(value, Value) else value for value in operands]

    calls = [replace(call, inputs=tuple(moved(call.inputs))) for call in graph.calls]
    return Graph(moved(graph.inputs), calls, moved(graph.outputs))


def with_dense_sources(graph: Graph) -> Graph:
    """Copy what a product reads through a strided view into a buffer of its own."""
    calls, numbers = [], count(1 + max((b.number for call in graph.calls for b in call.writes), default=0))
    for call in graph.calls:
        source = call.inputs[0] if call.inputs and is_product(call) else None
        if isinstance(source, Value) and not source.is_contiguous:
            dense = Value.filling(next(numbers), source.shape, source.dtype)
            calls.append(Call(copy, (source,), {}, (dense,)))
            call = replace(call, inputs=(dense, *call.inputs[1:]))
        calls.append(call)
    return replace(graph, calls=calls)
