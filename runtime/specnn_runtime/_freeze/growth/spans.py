"""Finding a span of lengths that one plan can serve, and making that plan."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from specnn_runtime._freeze.growth.family import Family, without_layouts
from specnn_runtime._freeze.growth.length import MismatchError, Span
from specnn_runtime._freeze.growth.padded_plan import PaddedPlan
from specnn_runtime._freeze.growth.tracer import LengthTracer, LoggingTracer
from specnn_runtime._freeze.memory import replica
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import Planner
from specnn_runtime._freeze.structure import Flattened, rebuild_call
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._freeze.tracing import Traced, are_close, require_nothing_kept, trace
from specnn_runtime._freeze.watch import Watch
from specnn_runtime._operators.tensor.joining import cat
from specnn_runtime._tensor import no_grad

# The first span begins where no axis can be taken for one that broadcasts. Each later one is as long as all
# before it, and ends before a power of two, as a model's tables of positions do.
LEAST_LENGTH, _FIRST_STOP = 4, 512
_SHORTEST_SPAN, _ATTEMPTS = 8, 6


class NoCacheError(Exception):
    """The model gives back none of the arguments that grow with something appended."""


class SpanSearch(NamedTuple):
    forward: Callable[..., Any]
    name: str
    planner: Planner
    watch: Watch
    family: Family
    arguments: Flattened
    length: int

    def plan(self) -> tuple[range, PaddedPlan, Tracer]:
        """Give the planner a plan that serves this call and those around it.

        Raises:
            RuntimeError: There is none. The message says why.
        """
        stop = max(_FIRST_STOP, 1 << self.length.bit_length())
        lengths = range(LEAST_LENGTH if stop == _FIRST_STOP else stop // 2, stop)
        reason = "works in another way every few positions of its cache"
        for _ in range(_ATTEMPTS):
            if len(lengths) < _SHORTEST_SPAN:
                break
            span, tracers = Span(lengths, self.length), [LoggingTracer(self.watch.arrays)]
            try:
                return lengths, self._attempt(span, tracers), tracers[-1]
            except NoCacheError:
                raise
            except Exception as error:
                if span.kept == lengths and error is tracers[-1].refusal:
                    raise
                if span.kept == lengths and type(error) is not MismatchError:
                    reason = f"gives {error!r} when it is traced for a cache that grows"
            finally:
                for tracer in tracers[::-1]:
                    tracer.undo_draws()
                self.watch.undo_changes()
            # The model took another way somewhere in the span, or cannot run at one of its ends.
            if span.kept != lengths:
                lengths = span.kept
            elif len(tracers) == 1:
                lengths = range(self.length, lengths.stop if lengths.start < self.length else 0)
            else:
                half = lengths.stop // 2
                lengths = range(
                    lengths.start, half if half > self.length else (self.length + lengths.stop + 1) // 2
                )
        raise RuntimeError(f"freeze: {self.name} {reason}")

    def _attempt(self, span: Span, tracers: list[Any]) -> PaddedPlan:
        [first] = tracers
        least = self._trace(span, first, is_greatest=False)
        growing = {first.inputs[place].buffer for place in self.family.axes}
        joined = {
            call.writes[0] for call in first.calls if call.op is cat and call.inputs[0].buffer in growing
        }
        if joined.isdisjoint(least.trace.calls[-1].reads):
            raise NoCacheError
        if first.draws or least.trace.outcome.written:
            raise first.note_refusal(
                self.name, "draws numbers or writes to an argument while its cache grows"
            )
        second = LengthTracer(self.watch.arrays, first, span, self.family.axes)
        tracers.append(second)
        greatest = self._trace(span, second, is_greatest=True)
        second.require_same_end(least.results.arrays, greatest.results.arrays)
        if span.kept != span.lengths:
            raise MismatchError
        require_nothing_kept(greatest, second)
        padded = PaddedPlan(self.family, span, second, least, greatest)
        plan = self.planner.make(greatest.trace._replace(rooms=second.padding.extended))
        if not self._agrees(padded, plan, greatest):
            raise second.note_refusal(self.name, "gives another result when it is traced")
        self.planner.keep(padded, plan)
        return padded

    def _trace(self, span: Span, tracer: Tracer, *, is_greatest: bool) -> Traced:
        arguments = self.family.stretched(self.arguments, span, self.length, is_greatest=is_greatest)
        traced = trace(self.forward, self.name, arguments, tracer)
        if tracer.was_noticed:
            self.watch.undo_changes()
        if not self.watch.is_unchanged():
            raise tracer.note_refusal(self.name, "changes the model's attributes while its cache grows")
        return traced

    def _agrees(self, padded: PaddedPlan, plan: Plan, traced: Traced) -> bool:
        """Neither trace was of a call that the user made, so try the plan on a copy of one."""

        def planned(*args: Any, **keywords: Any) -> Any:
            call = Flattened.of_call(args, keywords, is_live=True)
            return padded.run(self.planner, plan, call, self.length)

        def eager(*args: Any, **keywords: Any) -> Any:
            return (self.forward(*args, **keywords),)

        one, other = map(partial(_aftermath, self.arguments), (planned, eager))
        is_alike = one.description == other.description and self.watch.is_unchanged()
        return is_alike and are_close([*zip(one.arrays, other.arrays, strict=True)], traced.trace.calls)


def _aftermath(arguments: Flattened, forward: Callable[..., Any]) -> Flattened:
    """Call with copies of the arguments, and return the result together with what became of them."""
    args, keywords = rebuild_call(arguments.description, map(replica, arguments.arrays), [])
    with no_grad():
        result = forward(*args, **keywords)
    aftermath = Flattened(is_live=True, is_result=True)
    aftermath.description = without_layouts(aftermath.describe((result, args, keywords)))
    return aftermath
