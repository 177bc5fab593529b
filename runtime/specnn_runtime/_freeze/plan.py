"""The steps for one set of input shapes, and the memory that they run in."""

import weakref
from collections.abc import Iterable, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.arena import place_buffers
from specnn_runtime._freeze.fusion import (
    fuse,
    has_fixed_weights,
    is_product,
    with_dense_inputs,
    with_dense_sources,
)
from specnn_runtime._freeze.graph import Call, Operand, Value
from specnn_runtime._freeze.products import Packed, product_step
from specnn_runtime._freeze.steps import Run, Step, attention_step, layer_norm_step, operator_step
from specnn_runtime._freeze.tracing import Trace
from specnn_runtime._native import Array
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._native.replay import Launch, Replay
from specnn_runtime._operators.attention import attention
from specnn_runtime._operators.large.copying import copy_to
from specnn_runtime._operators.layer_norm import layer_norm


def _step(call: Call, packed: Packed) -> Step:
    if is_product(call):
        return product_step(call, packed)
    if call.op is layer_norm and has_fixed_weights(call) and getattr(call.inputs[0], "is_whole", False):
        return layer_norm_step(call)
    return (
        attention_step(call)
        if call.op is attention and not call.settings["dropout_p"]
        else operator_step(call)
    )


class Plan:
    def __init__(self, trace: Trace, packed: Packed) -> None:
        graph = with_dense_sources(fuse(with_dense_inputs(trace.graph)))
        self.inputs, self.outputs, self.result = graph.inputs, graph.outputs, trace.result
        self.written = trace.written
        self.offsets, self.nbytes, needless = place_buffers(graph)
        self.steps = [_step(call, packed) for call in graph.calls if call not in needless]

    def __str__(self) -> str:
        returned = [str(output) if isinstance(output, Value) else "a constant" for output in self.outputs]
        return "\n".join(
            [
                f"given {', '.join(map(str, self.inputs))}, in an arena of {self.nbytes / 2**20:.1f} MiB",
                *(step.description for step in self.steps),
                f"return {', '.join(returned)}",
            ]
        )


class Bound(NamedTuple):
    """A plan's arrays and steps in one arena."""

    inputs: list[Array]
    steps: list[Sequence[Run]]
    runs: list[Run]
    outputs: list[Array]
    nonfinite: Array


def joined(runs: Iterable[Run]) -> list[Run]:
    """Replace each stretch of kernel launches with one call of compiled code."""
    stretches: Iterable[tuple[bool, Any]] = groupby(runs, lambda run: isinstance(run, Launch))
    return [
        run
        for are_launches, stretch in stretches
        for run in ([Replay([*stretch])] if are_launches else stretch)
    ]


class Workspace:
    """The arena of one call at a time. All plans share it, so it is as large as the largest has needed."""

    def __init__(self) -> None:
        self._arena = aligned_block(0)
        self._bound: weakref.WeakKeyDictionary[Plan, Bound] = weakref.WeakKeyDictionary()

    def bound(self, plan: Plan) -> Bound:
        bound = self._bound.get(plan)
        if bound is None:
            if plan.nbytes > len(self._arena):
                self._bound.clear()
                self._arena = aligned_block(plan.nbytes)
            bound = self._bound[plan] = self._bind(plan)
        return bound

    def loaded(self, plan: Plan, arrays: list[Array]) -> Bound:
        bound = self.bound(plan)
        for slot, array in zip(bound.inputs, arrays, strict=True):
            copy_to(slot, array)
        bound.nonfinite[0] = 0
        return bound

    def _bind(self, plan: Plan) -> Bound:
        arena, offsets = self._arena, plan.offsets

        def locate(operand: Operand) -> Any:
            if not isinstance(operand, Value):
                return operand and operand.array
            if 0 in operand.shape:
                return np.empty(operand.shape, operand.dtype)
            return np.ndarray(
                operand.shape, operand.dtype, arena, offsets[operand.buffer] + operand.offset, operand.strides
            )

        nonfinite = np.zeros(1, np.int64)
        steps = [step.bind(locate, nonfinite) for step in plan.steps]
        inputs, outputs = [*map(locate, plan.inputs)], [*map(locate, plan.outputs)]
        return Bound(inputs, steps, joined(chain.from_iterable(steps)), outputs, nonfinite)
