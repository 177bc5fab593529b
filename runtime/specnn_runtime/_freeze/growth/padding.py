"""Making a run at the greatest length right for every shorter one.

In a plan, each growing axis has its greatest size, and whatever lies beyond the true length is padding. Most
operations keep padding apart from the rest. Each of the others has a rule that does its work in another way,
with more inputs that tell the plan the length. An operation without a rule is refused.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.graph import copy
from specnn_runtime._freeze.growth.length import Length, Span, at, growing_axes, varies
from specnn_runtime._freeze.memory import MemoryMap
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._native import Array
from specnn_runtime._operators.attention import attention
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.embedding import embedding
from specnn_runtime._operators.matmul import matmul
from specnn_runtime._operators.softmax import softmax
from specnn_runtime._operators.tensor import checks, copies, creation, indexing, joining, reductions, views
from specnn_runtime._tensor import Tensor
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.pointwise import PointwiseFunction
from specnn_runtime._tensor.tensor import wrap


class NoRuleError(Exception):
    """Padding would reach the result of an operation."""


class Operand(NamedTuple):
    """A tensor at the greatest length, with the shape that it has at any."""

    tensor: Tensor
    shape: tuple[Any, ...]
    has_zero_padding: bool = False


class Step(NamedTuple):
    """An operation that the length has a part in. Inputs that are None stay so."""

    op: Operator
    inputs: list[Any]
    settings: dict[str, Any]
    result: Operand


class Padding:
    """What the rules of one trace share."""

    def __init__(self, tracer: Tracer, span: Span) -> None:
        self.tracer, self.span = tracer, span
        # For each input that is added to the plan, a function of the length.
        self.providers: list[Callable[[int], Array]] = []
        # The places of the arguments that are extended where they lie.
        self.extended: list[int] = []
        # Memory of which the plan has a copy where the model has a view, or the other way round.
        self.unwritable: MemoryMap[bool] = MemoryMap()
        # Every layer wants the same masks. Whoever writes to a tensor must clear this.
        self.shared: dict[Hashable, Any] = {}

    def provide(self, array: Array, provider: Callable[[int], Array]) -> None:
        self.tracer.inputs.append(self.tracer.adopt(array))
        self.providers.append(provider)

    def provided(self, provider: Callable[[int], Array]) -> Tensor:
        array = provider(self.span.lengths[-1])
        self.provide(array, provider)
        return wrap(array)

    def once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        if key not in self.shared:
            self.shared[key] = make()
        return self.shared[key]

    def greatest(self, value: Any) -> Any:
        return at(value, self.span.lengths[-1])

    def run(self, step: Step, *tensors: Any) -> Tensor:
        settings = {name: self.greatest(value) for name, value in step.settings.items()}
        result: Tensor = dispatch(step.op, *tensors, **settings)
        return result

    def within(self, size: Length) -> Tensor:
        """Return which places along a growing axis are not padding."""
        places = np.arange(self.greatest(size))
        within: Tensor = self.once(size.offset, lambda: self.provided(lambda n: places < at(size, n)))
        return within

    def places(self, start: Length, count: int, limit: int) -> Tensor:
        """Return the indices from a start that moves."""
        steps = np.arange(count)
        places: Tensor = self.once(
            (start.slope, start.offset, count, limit),
            lambda: self.provided(lambda n: np.minimum(steps + at(start, n), limit - 1)),
        )
        return places

    def filled(self, operand: Operand, axis: int, number: float) -> Tensor:
        """Return the tensor with a number for padding along one axis."""
        size = operand.shape[axis]
        if type(size) is not Length or (number == 0 and operand.has_zero_padding):
            return operand.tensor
        after = len(operand.shape) - 1 - axis % len(operand.shape)
        within = self.within(size).view(-1, *[1] * after)
        return operand.tensor.where(within, False if operand.tensor._array.dtype == bool else number)


def _require(condition: object) -> None:
    if not condition:
        raise NoRuleError


def _grows_only(operand: Operand | None, *axes: int) -> bool:
    rank = len(operand.shape) if operand else 0
    return not operand or all(axis in axes or axis - rank in axes for axis in growing_axes(operand.shape))


def _as_it_is(step: Step, padding: Padding) -> None:
    _require(not any(varies(value) for name, value in step.settings.items() if name != "shape"))


def _rearranged(step: Step, padding: Padding) -> Operand:
    return step.result._replace(has_zero_padding=step.inputs[0].has_zero_padding)


def _along_fixed_axes(step: Step, padding: Padding) -> None:
    _as_it_is(step, padding)
    _require(set(step.settings["axes"]).isdisjoint(growing_axes(step.inputs[0].shape)))


def _view(step: Step, padding: Padding) -> Operand:
    def places(shape: tuple[Any, ...]) -> list[tuple[int, int]]:
        sizes = padding.greatest(shape)
        return [(math.prod(sizes[:axis]), sizes[axis]) for axis in growing_axes(shape)]

    _require(places(step.inputs[0].shape) == places(step.result.shape))
    return _rearranged(step, padding)


def _clamped(bound: Any, size: Any, default: Any) -> Any:
    return default if bound is None else max(bound + size, 0) if bound < 0 else min(bound, size)


def _spelled_out(index: tuple[Any, ...], rank: int) -> list[Any]:
    rest = next(n for n, item in enumerate(index) if item is ...)
    named = sum(item is not None for item in index) - 1
    return [*index[:rest], *[slice(None)] * (rank - named), *index[rest + 1 :]]


def selected_ranges(index: tuple[Any, ...], shape: tuple[Any, ...]) -> list[tuple[int, int, Any, Any]]:
    """Return the place, the axis, the start and the stop of each item that the length has a part in.

    The comparisons end the span where a bound would begin to be clamped.
    """
    items, ranges = _spelled_out(index, len(shape)), []
    for axis, place in enumerate([place for place, item in enumerate(items) if item is not None]):
        item, size = items[place], shape[axis]
        if varies((item, size)) and type(item) is slice:
            ranges.append((place, axis, _clamped(item.start, size, 0), _clamped(item.stop, size, size)))
        elif varies((item, size)):
            start = item + size if item < 0 else item
            ranges.append((place, axis, start, start + 1))
    return ranges


def _select(step: Step, padding: Padding) -> Operand:
    """A part whose start moves is copied out."""
    [source], index = step.inputs, step.settings["index"]
    tensor, items, keeps_the_ends = source.tensor, _spelled_out(index, len(source.shape)), True
    for place, axis, start, stop in selected_ranges(index, source.shape):
        size, is_slice = source.shape[axis], type(items[place]) is slice
        _require(0 <= start <= stop <= size and (not is_slice or items[place].step in (None, 1)))
        keeps_the_ends &= type(start) is int and not varies(stop - size) and stop == size
        if type(start) is Length:
            places = padding.places(start, *padding.greatest((stop - start, size)))
            tensor = dispatch(indexing.index, tensor, *[None] * axis, places)
            items[place] = slice(None) if is_slice else 0
    if keeps_the_ends:
        return _rearranged(step, padding)
    result = dispatch(views.select, tensor, index=(*padding.greatest(tuple(items)), ...))
    padding.unwritable[source.tensor._array] = padding.unwritable[padding.tracer.array_of(result)] = True
    return Operand(result, step.result.shape)


def _within_bounds(index: Operand, size: Any, padding: Padding) -> Tensor:
    """Count negative indices from the true end, and move those beyond it out of the padding too."""
    axes = growing_axes(index.shape)
    places = padding.filled(index, axes[0], 0) if axes else index.tensor
    if type(size) is not Length:
        return places
    true_size = padding.provided(lambda n: np.array(at(size, n)))
    places = places.where(places >= 0, places + true_size)
    return places.where((places >= 0) & (places < true_size), padding.greatest(size))


def _index(step: Step, padding: Padding) -> Operand:
    table, *indices = step.inputs
    _require(all(index.tensor._array.dtype == np.int64 for index in indices if index))
    bounded = [
        index and _within_bounds(index, size, padding)
        for index, size in zip(indices, table.shape, strict=False)
    ]
    return Operand(padding.run(step, table.tensor, *bounded), step.result.shape)


def _embedding(step: Step, padding: Padding) -> None:
    _require(_grows_only(step.inputs[1]))


def _cat(step: Step, padding: Padding) -> Operand | None:
    """What follows a growing part goes to places that move."""
    axis, (first, *rest) = step.settings["axis"], step.inputs
    if not any(varies(part.shape[axis]) for part in step.inputs[:-1]):
        return None
    _require(not any(varies(part.shape[axis]) for part in rest))
    tracer, start = padding.tracer, first.shape[axis]
    before, result = tracer.operand(first.tensor), wrap(step.result.tensor._array)
    is_in_place = before in tracer.arguments and before in tracer.inputs and result._array.flags.c_contiguous
    if is_in_place:
        place, room = tracer.inputs.index(before), tracer.adopt(result._array)
        tracer.inputs[place] = room
        padding.extended.append(place)
        padding.unwritable[result._array] = True
        # This drops out of the plan unless the model reads the old cache too.
        tracer.prepend(copy(room.sliced(axis, 0, before.shape[axis]), before))
    else:
        result = padding.run(step, *(part.tensor for part in step.inputs))
    for part in rest:
        places = padding.places(start, part.shape[axis], padding.greatest(step.result.shape[axis]))
        indices = *[None] * axis, places
        dispatch(indexing.index_put, result, part.tensor, *indices, accumulate=False, into=result)
        start += part.shape[axis]
    return Operand(result, step.result.shape, is_in_place)


def _arange(step: Step, padding: Padding) -> Operand | None:
    start, settings = step.settings["start"], dict(step.settings)
    _require(not varies(settings["step"]))
    if not varies(start):
        return None
    settings["count"] = padding.greatest(settings["count"])
    counted = padding.provided(lambda n: creation.arange.forward(**settings | {"start": at(start, n)}))
    return Operand(counted, step.result.shape)


def _triangle(step: Step, padding: Padding) -> Operand | None:
    [source], diagonal = step.inputs, step.settings["diagonal"]
    if not varies(diagonal):
        return None
    rows, columns = np.indices(padding.greatest(source.shape[-2:]), sparse=True)
    keeps = np.greater_equal if step.settings["upper"] else np.less_equal
    kept = padding.provided(lambda n: keeps(columns - rows, at(diagonal, n)))
    return Operand(source.tensor.where(kept, source.tensor.new_zeros(())), step.result.shape)


def _sum(step: Step, padding: Padding) -> Operand:
    [source] = step.inputs
    for axis in step.settings["axes"]:
        source = source._replace(tensor=padding.filled(source, axis, 0))
    return Operand(padding.run(step, source.tensor), step.result.shape)


def _softmax(step: Step, padding: Padding) -> Operand:
    [scores], axis = step.inputs, step.settings["axis"]
    weights = padding.run(step, padding.filled(scores, axis, -math.inf))
    is_zero = growing_axes(scores.shape) == [axis] and not step.settings.get("logarithm")
    return Operand(weights, step.result.shape, is_zero)


def _matmul(step: Step, padding: Padding) -> Operand:
    left, right = step.inputs
    sides = padding.filled(left, -1, 0), padding.filled(right, -2 if len(right.shape) > 1 else 0, 0)
    return Operand(padding.run(step, *sides), step.result.shape)


def _attention(step: Step, padding: Padding) -> Operand:
    query, key, value, mask, seed = step.inputs
    _as_it_is(step, padding)
    _require(_grows_only(query) and _grows_only(key, -2) and _grows_only(value, -2) and not seed)
    within = padding.within(key.shape[-2])
    if mask:
        given: Tensor = mask.tensor
        masked = (
            (lambda: given & within) if given._array.dtype == bool else lambda: given.where(within, -math.inf)
        )
        within = padding.once((padding.tracer.operand(given), key.shape[-2].offset), masked)
    sides = query.tensor, padding.filled(key, -2, 0), padding.filled(value, -2, 0)
    return Operand(padding.run(step, *sides, within, None), step.result.shape)


_Rule = Callable[[Step, Padding], Operand | None]

# A rule returns what takes the result's place, or None if the operation is right as it is.
_RULES: dict[Operator, _Rule] = {
    **dict.fromkeys(
        (copies.overwrite, copies.assign, creation.full, joining.stack, reductions.cumsum, checks.check),
        _as_it_is,
    ),
    **dict.fromkeys((views.permute, views.expand, copies.detach, copies.convert), _rearranged),
    **dict.fromkeys((reductions.mean, reductions.amax, reductions.amin, joining.flip), _along_fixed_axes),
    views.view: _view,
    views.select: _select,
    indexing.index: _index,
    embedding: _embedding,
    joining.cat: _cat,
    joining.triangle: _triangle,
    creation.arange: _arange,
    reductions.sum: _sum,
    softmax: _softmax,
    matmul: _matmul,
    attention: _attention,
}


def with_padding(step: Step, padding: Padding) -> Operand:
    """Return the step's result, or what has been traced in its place."""
    sizes = [size for size in step.result.shape if type(size) is Length]
    rule = _as_it_is if isinstance(step.op, PointwiseFunction) else _RULES.get(step.op)
    if rule is None or [size.slope for size in sizes] not in ([], [1]):
        raise NoRuleError
    return rule(step, padding) or step.result
