"""Running a model once under a tracer, on copies of its arguments, and comparing two such runs.

What differs from one call to the next cannot be planned, so no plan is trusted after a single trace.
"""

import gc
from collections.abc import Callable, Hashable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.memory import replica
from specnn_runtime._freeze.outcome import Outcome, as_laid_out, separate
from specnn_runtime._freeze.structure import Flattened, contents_of, is_unchanged, rebuild_call
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._kernels.matrix.compact.product import integer_tolerance
from specnn_runtime._native import Array
from specnn_runtime._operators import compact
from specnn_runtime._operators.kinds import is_half
from specnn_runtime._operators.large.copying import widened
from specnn_runtime._tensor import Tensor, no_grad, tracing

# Far above rounding, as a share of a result's largest value.
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 5e-2


class Trace(NamedTuple):
    calls: list[Call]  # from GIVEN to RETURN
    outcome: Outcome
    places: list[str]
    changes_arguments: bool
    # The places of inputs that are written only where the caller does not look: see growth/rooms.py.
    rooms: Sequence[int] = ()

    def fingerprint(self) -> list[tuple[int, str]]:
        """Return a number and the place for each call, which is all that `require_same` needs."""
        numbers = [*map(_fingerprint, self.calls[1:-1]), hash((_fingerprint(self.calls[-1]), self.outcome))]
        return [*zip(numbers, self.places, strict=True)]


class Traced(NamedTuple):
    """A trace, and what the run itself gave."""

    trace: Trace
    inputs: list[Array]
    results: Flattened


def trace(forward: Callable[..., Any], name: str, arguments: Flattened, tracer: Tracer) -> Traced:
    """A drop-in's arguments are `live`: the outcome then says how the model changes them."""
    copies = [*map(replica, arguments.arrays)]
    tracer.receive(copies)
    built: list[Any] = []
    args, keywords = rebuild_call(arguments.description, iter(copies), built)
    before = [*map(contents_of, built)]
    tensors = [value for value in built if isinstance(value, Tensor)]
    for value, original in zip(built, arguments.objects, strict=True):
        if isinstance(value, Tensor):
            tracer.seal(value, is_array=arguments.is_live and isinstance(original, np.ndarray))
    returned = _run(forward, args, keywords, tracer)

    changed = _changed(built, before)
    is_rebound = any(tensor._array is not array for tensor, array in zip(tensors, copies, strict=True))
    if is_rebound and arguments.is_live:
        raise tracer.note_refusal(name, "gives a tensor that it was passed another shape or other memory")
    results = Flattened(is_live=arguments.is_live, is_result=True, known=built if arguments.is_live else ())
    result = results.describe(returned)
    edits = [(place, results.describe_contents(built[place])) for place in changed if arguments.is_live]
    inputs, values = tracer.inputs, [*map(tracer.operand, results.arrays)]
    leaving, outputs = as_laid_out(values, inputs) if arguments.is_live else separate(values)
    buffers = {buffer for call in tracer.calls for buffer in call.writes}
    written = [place for place, value in enumerate(inputs) if value.buffer in buffers]
    calls = [
        Call(Op.GIVEN, (), tuple(inputs)),
        *tracer.calls,
        Call(Op.RETURN, (*(inputs[place] for place in written), *leaving), ()),
    ]
    outcome = Outcome(result, tuple(outputs), tuple(written), tuple(edits))
    places = [*tracer.places, f"the result of {name}"]
    return Traced(Trace(calls, outcome, places, bool(written or changed or is_rebound)), copies, results)


def _run(forward: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any], tracer: Tracer) -> Any:
    try:
        with no_grad(), tracing(tracer):
            returned = forward(*args, **keywords)
    except Exception as error:
        if tracer.refusal not in (None, error):
            raise tracer.refusal from error
        raise
    finally:
        tracer.finish()
    if tracer.refusal:
        raise tracer.refusal
    return returned


def agrees_untraced(forward: Callable[..., Any], arguments: Flattened, traced: Traced) -> bool:
    """Run a model that knew it was traced once more, on copies, and return whether it gives the same."""
    built: list[Any] = []
    copies = [*map(replica, arguments.arrays)]
    args, keywords = rebuild_call(arguments.description, iter(copies), built)
    before, results = [*map(contents_of, built)], Flattened(is_live=True, is_result=True, known=built)
    with no_grad():
        result = results.describe(forward(*args, **keywords))
    edits = tuple([(place, results.describe_contents(built[place])) for place in _changed(built, before)])
    is_alike = (result, edits) == (traced.trace.outcome.result, traced.trace.outcome.edits)
    written = [(copies[place], traced.inputs[place]) for place in traced.trace.outcome.written]
    pairs = [*zip(results.arrays, traced.results.arrays, strict=False), *written]
    return is_alike and are_close(pairs, traced.trace.calls)


def are_close(pairs: Sequence[tuple[Array, Array]], calls: Sequence[Call]) -> bool:
    """Whether results differ only by rounding, that of their narrowest floats, or of the calls' integers."""
    tolerance = _HALF_TOLERANCE if any(is_half(one.dtype) for one, _ in pairs) else _TOLERANCE
    if any(call.op is compact.linear and call.settings["weight"].format == "int8" for call in calls):
        tolerance = max(tolerance, integer_tolerance())
    return all(one.shape == other.shape and _is_close(one, other, tolerance) for one, other in pairs)


def _changed(objects: list[Any], before: list[list[Any]]) -> list[int]:
    return [place for place, value in enumerate(objects) if not is_unchanged(value, before[place])]


def _is_close(one: Array, other: Array, tolerance: float) -> bool:
    if one.dtype.kind in "biu":
        return np.array_equal(one, other)
    one, other = widened(one), widened(other)
    # Masked scores are huge, and must not set the scale for the others.
    scale = np.abs(one).max(initial=0, where=np.abs(one) < 1e30)
    return np.allclose(one, other, tolerance, tolerance * scale, equal_nan=True)


def _fingerprint(call: Call) -> int:
    operands: list[Hashable] = [
        value and (value.buffer.number, value.buffer.key, *value[1:]) for value in call.inputs + call.outputs
    ]
    # By their text, NaN equals NaN, and -1 differs from -2.
    return hash((call.op, repr(call.settings), *operands))


def require_same(one: list[tuple[int, str]], other: list[tuple[int, str]]) -> None:
    for first, second in zip_longest(one, other):
        if not (first and second and first[0] == second[0]):
            place = (first if len(one) >= len(other) else second)[1]
            raise RuntimeError(
                f"freeze: {place} differs between two calls of the same shapes; a plan cannot follow that"
            )


def require_nothing_kept(traced: Traced, tracer: Tracer) -> None:
    """A hook that collects features, for one, would get none from a plan."""
    # The caller gets tensors of its own, so even those that the model has returned should now go.
    traced.results.objects.clear()
    # Garbage in cycles is seldom the cause, and slow to collect.
    for generation in (0, 1, 2):
        if not tracer.survivors():
            return
        gc.collect(generation)
    for tensor in tracer.survivors():
        raise tracer.note_refusal(tracer.place_of(tensor), "computes a tensor that is kept after the call")
