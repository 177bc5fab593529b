"""Running a call on the plan for a span of lengths."""

import weakref
from typing import Any

import numpy as np

from specnn_runtime._freeze.growth.family import Family, without_layouts
from specnn_runtime._freeze.growth.length import MismatchError, Span, at, varies
from specnn_runtime._freeze.growth.rooms import claimed, padded
from specnn_runtime._freeze.growth.tracer import LengthTracer
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import Planner
from specnn_runtime._freeze.structure import Flattened
from specnn_runtime._freeze.tracing import Traced
from specnn_runtime._native import Array
from specnn_runtime._operators.large.copying import copied
from specnn_runtime._tensor import Tensor


class PaddedPlan:
    """What a call needs besides the plan itself, which the planner keeps under this object."""

    def __init__(
        self, family: Family, span: Span, tracer: LengthTracer, least: Traced, greatest: Traced
    ) -> None:
        outcome, other = greatest.trace.outcome, least.trace.outcome
        self._axes, self._loose, self._providers = family.axes, family.loose, tracer.padding.providers
        self._extended = set(tracer.padding.extended)
        self._shapes = [*map(tracer.shape_of, greatest.results.arrays)]
        # A view of a room that is not its tenant would go unseen.
        on_rooms = [out for out in outcome.outputs if out.is_argument and out.place in self._extended]
        if any(out[1:5] != tracer.inputs[out.place][1:] for out in on_rooms):
            raise MismatchError
        described = span.joined(*(without_layouts((one.result, one.edits)) for one in (other, outcome)))
        self._outcome = outcome._replace(result=described[0], edits=described[1], written=())
        self._has_lengths = varies(described)

    def run(self, planner: Planner, plan: Plan, arguments: Flattened, length: int) -> tuple[Any] | None:
        """Return the call's result in a tuple, or None if the model must run. It uses up the arguments."""
        made: list[Any] = []
        extensions: list[tuple[weakref.ref[Array], Array]] = []
        result = self._delivered(planner, plan, arguments, length, made, extensions)
        if result:
            arguments.arrays.clear()
            arguments.objects.clear()
        # An old cache that is still in use must not share memory with the new: a write would reach both.
        moved = {
            id(new): padded(new, new.base.shape).tenant(new.shape)  # type: ignore[union-attr]
            for old, new in extensions
            if old() is not None
        }
        for tensor in made if moved else ():
            if isinstance(tensor, Tensor):
                tensor._array = moved.get(id(tensor._array), tensor._array)
        return result

    def _delivered(
        self,
        planner: Planner,
        plan: Plan,
        arguments: Flattened,
        length: int,
        made: list[Any],
        extensions: list[tuple[weakref.ref[Array], Array]],
    ) -> tuple[Any] | None:
        arrays: list[Any] = [*arguments.arrays, *(provide(length) for provide in self._providers)]
        for place in self._loose:
            arrays[place] = np.ascontiguousarray(arrays[place])
        for place in self._axes:
            array, shape = arrays[place], plan.inputs[place].shape
            room = claimed(array, shape) if place in self._extended else None
            arrays[place] = padded(array, shape) if room is None else room
        copies = planner.replay(plan, arrays)
        if copies is None:
            return None
        tenants: dict[int, Array] = {}
        outputs = []
        for out, shape in zip(self._outcome.outputs, self._shapes, strict=True):
            if not (out.is_argument and out.place in self._extended):
                outputs.append(
                    _cut(out.within((arrays if out.is_argument else copies)[out.place]), shape, length)
                )
                continue
            if out.place not in tenants:
                old, room = arguments.arrays[out.place], arrays[out.place]
                tenants[out.place] = room.tenant(at(shape, length))
                if old.base is room:
                    extensions.append((weakref.ref(old), tenants[out.place]))
            outputs.append(tenants[out.place])
        outcome = self._outcome
        if self._has_lengths:
            outcome = outcome._replace(result=at(outcome.result, length), edits=at(outcome.edits, length))
        return (outcome.delivered(outputs, arguments, made),)


def _cut(array: Array, shape: tuple[Any, ...], length: int) -> Array:
    return copied(array[tuple(map(slice, at(shape, length)))]) if varies(shape) else array
