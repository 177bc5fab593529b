"""All the launches of one call of a library: the plan's, between those that copy in and out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.steps.memory import Memory
from specnn_runtime._freeze.steps.table import launches_of
from specnn_runtime._freeze.values import Value
from specnn_runtime._native import Array
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.large.copying import copy_launch

# The arena follows a cache line that holds the doubt.
ARENA_START = 64


class NotNativeError(Exception):
    """A step cannot be in a library."""

    def __init__(self, call: Call | None, reason: str) -> None:
        self.call, self.reason = call, reason


class Step(NamedTuple):
    call: Call | None  # None for a copy in or out
    launches: Sequence[Launch]


def results_of(plan: Plan) -> Sequence[Value]:
    return plan.outputs[len(plan.outcome.written) :]


class Binding:
    """A plan in memory of its own. `tensors` stand for the caller's inputs and then its outputs."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self.block = plan, np.frombuffer(aligned_block(ARENA_START + plan.arena_bytes), np.uint8)
        # Every array that a launch may have been given the address of.
        self.located: list[Array] = []
        self._memory = Memory(self._locate, self.block[:8].view(np.int64))
        inputs, outputs = [*map(self._locate, plan.inputs)], [*map(self._locate, results_of(plan))]
        self.tensors = [np.empty(array.shape, array.dtype) for array in (*inputs, *outputs)]
        self.steps = [
            _copies(inputs, self.tensors[: len(inputs)]),
            *map(self._step, plan.steps),
            _copies(self.tensors[len(inputs) :], outputs),
        ]

    def _locate(self, value: Value | None) -> Any:
        if value is None:
            return None
        start = 0 if value.is_constant else ARENA_START + self._plan.offsets[value.buffer]
        self.located.append(value.array if value.is_constant else value.within(self.block, start))
        return self.located[-1]

    def _step(self, call: Call) -> Step:
        launches = launches_of(call, self._memory)
        if launches is None:
            raise NotNativeError(call, "it runs in Python")
        return Step(call, [launch for launch in launches if launch.count > 0])


def _copies(targets: Sequence[Array], sources: Sequence[Array]) -> Step:
    launches = [copy_launch(*pair) for pair in zip(targets, sources, strict=True) if pair[0].size]
    if None in launches:
        raise NotNativeError(None, "it lies backwards in memory")
    return Step(None, [*filter(None, launches)])
