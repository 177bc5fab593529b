"""The steps for one kind of call, and the memory that they run in."""

import time
import weakref
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.arena import place_buffers
from specnn_runtime._freeze.borrowing import Relocations, borrowable
from specnn_runtime._freeze.graph import Call, Graph, Op
from specnn_runtime._freeze.interpreting import Interpreted
from specnn_runtime._freeze.packing import Store, pack, weights_note
from specnn_runtime._freeze.rules.copies import without_overwriting
from specnn_runtime._freeze.rules.products import filter_axis
from specnn_runtime._freeze.rules.table import rewrite
from specnn_runtime._freeze.steps.memory import Memory
from specnn_runtime._freeze.steps.table import launches_of
from specnn_runtime._freeze.tracing import Trace
from specnn_runtime._freeze.values import Value
from specnn_runtime._kernels.matrix.lasting import new_mapping
from specnn_runtime._native import Array
from specnn_runtime._native.replay import Launch, Replay
from specnn_runtime._operators.large.copying import copy_to

# About what a step takes as Python objects and as its launches' frames.
_STEP_BYTES = 6 * 1024

Run = Callable[[], None]


class Plan:
    """Calls, the offset of each of their buffers in an arena, and how the results are put together."""

    def __init__(self, trace: Trace, store: Store, writes_back: bool) -> None:
        graph = Graph(without_overwriting(trace.calls))
        rewrite(graph)
        given, *calls, returned = graph.calls
        self.inputs, self.outputs, self.outcome = given.outputs, returned.inputs, trace.outcome
        self.rooms = trace.rooms
        self.borrowed = borrowable(graph.calls, self.outcome.written, writes_back)
        # The inputs whose new contents are computed elsewhere.
        pairs = zip(self.outcome.written, self.outputs, strict=False)
        self.replaced = {place for place, contents in pairs if contents != self.inputs[place]}
        apart = [self.inputs[place].buffer for place in self.borrowed]
        self.offsets, self.arena_bytes, needless = place_buffers(graph.calls, apart)
        self.steps = [_with_packed_weights(call, store) for call in calls if call not in needless]
        buffers = {value.buffer for call in (*self.steps, returned) for value in call.inputs if value}
        copied = sum(buffer.nbytes for buffer in buffers if isinstance(buffer.key, bytes))
        # The steps that turn out to have no launches, once the plan is bound.
        self.interpreted: set[Call] = set()
        # Until a second trace has agreed with it, what a drop-in remembers of the first.
        self.first_trace: Any = None
        # What keeping the plan costs. All plans share the weights and the arena.
        self.nbytes = copied + (1 + len(self.steps) + len(self.inputs)) * _STEP_BYTES

    def packed_weights(self) -> list[Array]:
        products = [step for step in self.steps if step.op is Op.PRODUCT]
        return [array for step in products for array in step.settings["packed"].copies]

    def descriptions(self) -> list[str]:
        notes = {step: note for step in self.steps if (note := weights_note(step))}
        notes |= dict.fromkeys(self.interpreted, "in Python")
        return [f"{step}  [{notes[step]}]" if step in notes else str(step) for step in self.steps]

    def __str__(self) -> str:
        returned = ["a constant" if output.is_constant else str(output) for output in self.outputs]
        given = f"given {', '.join(map(str, self.inputs))}, in an arena of {self.arena_bytes / 2**20:.1f} MiB"
        return "\n".join([given, *self.descriptions(), f"return {', '.join(returned)}"])


def _with_packed_weights(call: Call, store: Store) -> Call:
    if call.op is not Op.PRODUCT:
        return call
    product, filters = call.settings["product"], call.outputs[0].shape[filter_axis(call)]
    settings = {"packed": pack(call, store), "filters": filters, "product": product._replace(weights=())}
    return replace(call, settings=settings)


class Bound(NamedTuple):
    """A plan's arrays and launches in one arena."""

    inputs: list[Array]
    steps: list[Sequence[Run]]
    runs: list[Run]
    outputs: list[Array]
    doubt: Array
    borrowed: list[int]
    relocations: Relocations

    def load(self, arrays: Sequence[Array], borrows: bool) -> set[int]:
        """Return the places of the arrays that are used where they lie."""
        lent = {place for place in self.borrowed if borrows and arrays[place].flags.behaved}
        for place, (slot, array) in enumerate(zip(self.inputs, arrays, strict=True)):
            if place not in lent:
                copy_to(slot, array)
        self.relocations.point_at(
            [(arrays if place in lent else self.inputs)[place] for place in self.borrowed]
        )
        self.doubt[0] = 0
        return lent

    def run(self) -> bool:
        """Return whether the outputs are the model's."""
        for run in self.runs:
            run()
            if self.doubt[0]:
                return False
        return True

    def time_steps(self) -> list[float]:
        seconds = []
        for runs in [_joined(step, np.zeros_like(self.doubt)) for step in self.steps]:
            began = time.perf_counter()
            for run in runs:
                run()
            seconds.append(time.perf_counter() - began)
        return seconds


def _joined(runs: Iterable[Run], doubt: Array) -> list[Run]:
    """Replace each stretch of launches with one call of compiled code."""
    stretches: Iterable[tuple[bool, Any]] = groupby(runs, lambda run: isinstance(run, Launch))
    return [
        run
        for are_launches, stretch in stretches
        for run in ([Replay([*stretch], doubt)] if are_launches else stretch)
    ]


class Workspace:
    """The arena of one call at a time. All plans share it, so it is as large as the largest has needed."""

    def __init__(self) -> None:
        # The heap may lie so low that `Relocations` would take a size for an address in it.
        self._arena = new_mapping(0)
        self._bound: weakref.WeakKeyDictionary[Plan, Bound] = weakref.WeakKeyDictionary()

    def bound(self, plan: Plan) -> Bound:
        bound = self._bound.get(plan)
        if bound is None:
            if plan.arena_bytes > len(self._arena):
                # Every plan must be bound again. Pages that no plan touches cost nothing.
                self._bound.clear()
                self._arena = new_mapping(max(plan.arena_bytes, 2 * len(self._arena)))
            bound = self._bound[plan] = self._bind(plan)
        return bound

    def _bind(self, plan: Plan) -> Bound:
        def locate(value: Value | None) -> Any:
            if value is None:
                return None
            return value.array if value.is_constant else value.within(self._arena, plan.offsets[value.buffer])

        memory = Memory(locate, np.zeros(1, np.int64))
        steps: list[Sequence[Run]] = []
        for call in plan.steps:
            launches = launches_of(call, memory)
            if launches is None:
                plan.interpreted.add(call)
            steps.append([Interpreted(call, memory)] if launches is None else launches)
        inputs, outputs = [*map(locate, plan.inputs)], [*map(locate, plan.outputs)]
        runs = _joined(chain.from_iterable(steps), memory.doubt)
        replays = [run for run in runs if isinstance(run, Replay)]
        # Steps in Python hold on to the arena's own arrays. They may also leave the call to the model, which
        # must then find its arguments as they were.
        held = {buffer for call in plan.interpreted for buffer in call.reads + call.writes}
        kept = set(plan.outcome.written).difference(plan.rooms) if plan.interpreted else ()
        borrowed = [n for n in plan.borrowed if plan.inputs[n].buffer not in held and n not in kept]
        tables = [table for replay in replays for table in replay.tables]
        relocations = Relocations(tables, [inputs[place] for place in borrowed])
        return Bound(inputs, steps, runs, outputs, memory.doubt, borrowed, relocations)
