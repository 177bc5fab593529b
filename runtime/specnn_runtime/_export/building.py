"""From a model to all that a library holds, in a process whose kernels suit the target."""

import sys
from collections.abc import Sequence
from itertools import accumulate, chain, repeat
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._export.binding import Binding, NotNativeError, results_of
from specnn_runtime._export.image import aligned, lay_out
from specnn_runtime._export.interface import DTYPES, Example, Exported, Port
from specnn_runtime._export.model import Library, LibraryPlan
from specnn_runtime._export.objects import Objects
from specnn_runtime._export.targets import Target
from specnn_runtime._export.writing import write
from specnn_runtime._freeze.frozen import freeze
from specnn_runtime._freeze.graph import Call
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import planning, signature_of
from specnn_runtime._freeze.structure import Flattened, rebuild
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._freeze.tracing import trace
from specnn_runtime._native import Array
from specnn_runtime._native.launcher import compile_threading
from specnn_runtime._nn.module import Module


class Order(NamedTuple):
    """What `export_library` was asked for."""

    model: Module
    examples: list[Example]
    weights: str | None
    cpu: str
    target: Target


def build(order: Order, folder: Path) -> None:
    """Write the library's files into an empty folder, which has the library's name."""
    calls = [(number, *example.arrays) for number, example in enumerate(order.examples)]
    arguments = [Flattened.of_call(call, {}, is_live=False) for call in calls]
    frozen = freeze(Exported(order.model, order.examples), *calls[0], weights=order.weights)
    plans = [frozen._plan(signature_of(given.description), given) for given in arguments]
    ports = [_ports(plan, example) for plan, example in zip(plans, order.examples, strict=True)]
    _require_one_interface(ports)
    objects = Objects(order.target)
    try:
        pairs = [(Binding(plan), Binding(plan)) for plan in plans]
        for (_, binding), example in zip(pairs, order.examples, strict=True):
            binding.rehearse(example.arrays)
        weights, sections = lay_out(pairs, objects)
    except NotNativeError as error:
        given = next(
            (one for one, plan in zip(arguments, plans, strict=True) if error.call in plan.steps), None
        )
        what = _described(error.call, frozen._model, given) if error.call and given else "a result"
        raise RuntimeError(f"export_library: {what} cannot be in a library: {error.reason}") from None
    arena_bytes = aligned(max(len(binding.block) for binding, _ in pairs))
    starts = accumulate((section.nbytes for section in sections), initial=arena_bytes)
    parts = [
        LibraryPlan(number, *ports[number], sections[number], start, [*map(_filling, example.arrays)])
        for number, (example, start) in enumerate(zip(order.examples, starts, strict=False))
    ]
    take_part = objects.routine(compile_threading())
    cpu = order.target.processor if order.cpu == "native" else order.cpu
    model = type(order.model).__name__
    write(Library(folder.name, model, cpu, order.target, parts, weights, objects.files, take_part), folder)


def _ports(plan: Plan, example: Example) -> tuple[list[Port], list[Port]]:
    names = [name for name, _ in rebuild(plan.outcome.result, repeat(np.empty(0)), [])]
    inputs, outputs = (
        [Port(name, value.shape, value.dtype) for name, value in zip(*side, strict=True)]
        for side in ((example.names, plan.inputs), (names, results_of(plan)))
    )
    if not any(port.size for port in outputs):
        raise ValueError("export_library: expected the model to return a tensor with elements, got none")
    for port in inputs + outputs:
        if port.dtype not in DTYPES:
            expected = ", ".join(dtype.name for dtype in DTYPES)
            raise TypeError(f"export_library: expected {port.name} to be one of {expected}; got {port.dtype}")
    return inputs, outputs


def _require_one_interface(ports: Sequence[tuple[list[Port], list[Port]]]) -> None:
    first = [[port.name for port in side] for side in ports[0]]
    for number, sides in enumerate(ports):
        if (names := [[port.name for port in side] for side in sides]) != first:
            raise ValueError(
                f"export_library: expected every example to have the inputs {first[0]} and the outputs "
                f"{first[1]}; example {number} has {names[0]} and {names[1]}"
            )
        if (twin := [inputs for inputs, _ in ports].index(sides[0])) < number:
            raise ValueError(
                f"export_library: examples {twin} and {number} have the same shapes and dtypes, so the "
                "library could not tell which is meant"
            )


def _filling(example: Array) -> str:
    """Integers may be indices, so they repeat one that is known to be in bounds."""
    if example.dtype.char in "fd":
        return "(i % 7 + 1) / 8.0f"
    return str(int(example.flat[0])) if example.size and example.dtype.kind != "f" else "0"


class _Locator(Tracer):
    """Adds to each call's place the module that made it."""

    def __init__(self, model: Exported) -> None:
        super().__init__(tensor._array for tensor in chain(model.parameters(), model.buffers()))
        self._modules = {
            id(module): f"{name} ({type(module).__name__})" if name else type(module).__name__
            for name, module in model.model.named_modules()
        }

    def _append(self, call: Call) -> None:
        super()._append(call)
        frame: Any = sys._getframe()
        while frame and id(frame.f_locals.get("self")) not in self._modules:
            frame = frame.f_back
        if frame:
            self.places[-1] = f"{self._modules[id(frame.f_locals['self'])]}, from {self.places[-1]}"


def _described(call: Call, model: Exported, arguments: Flattened) -> str:
    """Return a step's name and place. Plans do not keep places, so the model is traced once more."""
    with planning:
        places = trace(model, "the model", arguments, _Locator(model)).trace.places
    return f"{' + '.join(call.names)} in {places[call.position[0] - 1]},"
