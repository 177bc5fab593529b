"""All the launches of one call of a library: the plan's, between those that copy in and out."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.interpreting import Interpreted
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.steps.memory import Memory
from specnn_runtime._freeze.steps.recorded import record
from specnn_runtime._freeze.steps.table import launches_of
from specnn_runtime._freeze.steps.unread import NeedsPythonError
from specnn_runtime._freeze.values import Value
from specnn_runtime._native import Array
from specnn_runtime._native.pool import aligned_block
from specnn_runtime._native.replay import Launch
from specnn_runtime._operators.large.copying import copy_launch
from specnn_runtime._tensor.dispatching import quiet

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
        # The steps that `freeze` leaves to Python, since it does not know what else their operators do.
        self._recorded: set[Call] = set()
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
            self._recorded.add(call)
            # Should it read its inputs in a way that no guard sees, the rehearsal must then differ.
            for value in call.inputs:
                if value and not value.is_constant:
                    self._locate(value)[...] = 0.7311 if value.dtype.kind == "f" else 0
            try:
                launches = record(call, self._memory)
            except Exception as error:
                is_plain = isinstance(error, NeedsPythonError)
                raise NotNativeError(
                    call, str(error) if is_plain else f"it needs values ({error!r})"
                ) from error
        return Step(call, [launch for launch in launches if launch.count > 0])

    def rehearse(self, inputs: Sequence[Array]) -> None:
        """Require that each recorded step gives on an example what its operator gives in Python."""
        for tensor, array in zip(self.tensors, inputs, strict=False):
            tensor[...] = array
        for call, launches in self.steps if self._recorded else ():
            wanted = self._interpreted(call) if call in self._recorded else []
            for launch in launches:
                launch()
            if any(array.tobytes() != contents for array, contents in wanted):
                raise NotNativeError(call, "its kernels alone give another result than it does")

    def _interpreted(self, call: Any) -> list[tuple[Array, bytes]]:
        """Return a step's arrays and what Python leaves in them, and leave the arena as it was."""
        before = self.block.copy()
        quiet().run(Interpreted(call, self._memory))
        results = [
            (array, array.tobytes())
            for array in map(self._locate, filter(None, (*call.outputs, *call.inputs)))
        ]
        self.block[...] = before
        return results


def _copies(targets: Sequence[Array], sources: Sequence[Array]) -> Step:
    launches = [copy_launch(*pair) for pair in zip(targets, sources, strict=True) if pair[0].size]
    if None in launches:
        raise NotNativeError(None, "it lies backwards in memory")
    return Step(None, [*filter(None, launches)])
