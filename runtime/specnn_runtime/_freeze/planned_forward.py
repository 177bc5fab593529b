"""A `forward` that does all that the model's own does, and replays a plan whenever that is safe.

A kind of call is traced twice before its plan is used. Each trace is a call that the user made, so the model
runs more often than it was asked to only if a trace is given up, if it asks whether it is being traced, or if
its cache grows.
"""

import math
import warnings
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import nullcontext, suppress
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, NamedTuple

from specnn_runtime._freeze.growth.family import Families, Family
from specnn_runtime._freeze.growth.padded_plan import PaddedPlan
from specnn_runtime._freeze.growth.spans import LEAST_LENGTH, NoCacheError, SpanSearch
from specnn_runtime._freeze.interpreting import ShapeChangedError
from specnn_runtime._freeze.memory import overlaps
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import Planner, Profile, planning, signature_of
from specnn_runtime._freeze.snapshot import OuterWeights
from specnn_runtime._freeze.structure import Flattened
from specnn_runtime._freeze.tracer import Tracer, frames_to_the_caller
from specnn_runtime._freeze.tracing import Traced, agrees_untraced, require_nothing_kept, require_same, trace
from specnn_runtime._freeze.watch import Watch
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copy_to
from specnn_runtime._tensor import Tensor, no_grad
from specnn_runtime._tensor.modes import state

_MOST_REMEMBERED = 4096
# A plan for a span of lengths costs as much as so many others. Two failures bar so many lengths.
_CREDIT_PER_SPAN, _WAIT = 2, 16
# What is known of a kind of call that has no plan.
_SEEN, _CHANGED_THE_MODEL, _REFUSED = range(3)


class _NotRun(NamedTuple):
    """The call must run eagerly. With an `obstacle`, so must all that are like it."""

    obstacle: str | None = None


class _FirstTrace(NamedTuple):
    fingerprint: list[tuple[int, str]]
    tracer: Tracer


class PlannedForward:
    def __init__(self, model: Module) -> None:
        self._model, self._forward, self._name = model, model.forward, type(model).__name__
        # Packages read the signature of `forward`.
        update_wrapper(self, self._forward, updated=())
        self.planner = Planner(writes_back=True)
        self._watch: Watch | None = None
        # Looking for changes takes up to a millisecond, and is needed only if other code can reach the model,
        # or if its own has run since the last look.
        self.is_exposed, self._eager_calls, self._looked_at = bool(model._hooked), 0, 0
        self._outer = OuterWeights()
        # By the hash of the signature: a mistake can only cost time.
        self._history: OrderedDict[int, int] = OrderedDict()
        self._families = Families()
        # What the traces have shown of the model as it now is, or None before the first.
        self._keeps_nothing: bool | None = None
        self._said: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model alone has no plans."""
        forward: Any = self._forward
        is_method = isinstance(forward, MethodType) and forward.__func__ is type(self._model).forward
        return partial, (type(self._model).forward, self._model) if is_method else (forward,)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if state.tracer is not None:
            self._eager_calls += 1
            return self._forward(*args, **keywords)
        needs_gradients, signature, obstacle = state.grad_enabled and self._model.training, None, None
        try:
            arguments = Flattened.of_call(args, keywords, is_live=True)
        except (TypeError, NotImplementedError, RecursionError) as error:
            obstacle = self._explained(error)
        else:
            needs_gradients |= state.grad_enabled and any(map(_requires_grad, arguments.objects))
            if needs_gradients:
                obstacle = f"freeze: {self._name} is asked for gradients, which a plan cannot give"
            else:
                signature = signature_of(arguments.description)
                result = self._planned(signature, arguments)
                if type(result) is not _NotRun:
                    return result
                obstacle = result.obstacle
        try:
            with nullcontext() if needs_gradients else no_grad():
                result = self._forward(*args, **keywords)
        finally:
            self._eager_calls += 1
        # Only now is it clear that the obstacle was not an error of the model's own.
        if obstacle:
            self._give_up(signature, obstacle)
        return result

    def profile(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Profile:
        arguments = Flattened.of_call(args, keywords, is_live=True)
        with planning:
            watch = self._current_watch()
            plan = self.planner.find(signature_of(arguments.description))
            if plan is None:
                tracer = Tracer(watch.arrays)
                try:
                    plan = self.planner.make(self._trace(arguments, tracer).trace)
                finally:
                    _undo(watch, tracer)
        return self.planner.profile(plan, arguments.arrays)

    def _planned(self, signature: Hashable, arguments: Flattened) -> Any:
        plan = self.planner.find(signature)
        if plan and not plan.first_trace and self._is_current():
            try:
                copies = self.planner.replay(plan, arguments.arrays)
            except ShapeChangedError as error:
                return _NotRun(str(error))
            if copies is None:
                return _NotRun()
            return plan.outcome.delivered(plan.outcome.arrays(copies, arguments), arguments)
        if not plan and (found := self._families.of(signature, arguments)):
            result = self._padded(*found, signature, arguments)
            if result is not None:
                return result[0]
        with planning:
            # Most new shapes never come again, so only the very first is planned on sight.
            is_first = not self._history
            known = self._remember(signature)
            if known == _REFUSED or not (plan or ((is_first or known is not None) and self.planner.spend())):
                return _NotRun()
            return self._traced_call(signature, arguments, known)

    def _padded(
        self, family: Family, length: int, signature: Hashable, arguments: Flattened
    ) -> tuple[Any] | None:
        """Return the result for a cache that grows, or None if this length needs a plan of its own."""
        padded = next((plan for lengths, plan in [*family.plans.items()] if length in lengths), None)
        plan = self.planner.find(padded) if padded and self._is_current() else None
        if not plan and length < max(LEAST_LENGTH, family.barred_below):
            return None
        if not plan and not (self._is_current() and self._keeps_nothing):
            return self._vetted_call(family, length, signature, arguments)
        if not plan:
            padded = self._learn_span(family, length, arguments)
            plan = self.planner.find(padded)
        # The model itself must say whether an error comes from the padding.
        with suppress(IndexError, RuntimeError):
            if plan and padded and (result := padded.run(self.planner, plan, arguments, length)):
                return result
        return None if length < family.barred_below else (_NotRun(),)

    def _vetted_call(
        self, family: Family, length: int, signature: Hashable, arguments: Flattened
    ) -> tuple[Any] | None:
        """Trace a real call first. A hook that collects features must not get those of made-up ones."""
        with planning:
            self._current_watch()
            if self._keeps_nothing is False or not self.planner.spend():
                return None
            result = self._traced_call(
                signature, arguments, _CHANGED_THE_MODEL if family.barred_below else None
            )
            if not self._keeps_nothing:
                family.barred_below = length + (max(length, _WAIT) if family.barred_below else 1)
            return (result,)

    def _learn_span(self, family: Family, length: int, arguments: Flattened) -> PaddedPlan | None:
        with planning:
            if not self.planner.spend(_CREDIT_PER_SPAN):
                return None
            watch = self._current_watch()
            search = SpanSearch(self._forward, self._name, self.planner, watch, family, arguments, length)
            try:
                lengths, padded, tracer = search.plan()
            except NoCacheError:
                family.barred_below = math.inf
            except Exception as error:
                # One length may be special, as where a window begins to slide. That is not worth a warning.
                has_failed_before, family.barred_below = family.barred_below > 0, length + 2
                if has_failed_before:
                    family.barred_below = length + max(length, _WAIT)
                    self._give_up(None, self._explained(error))
            else:
                self._outer.watch(tracer.lasting())
                family.plans = {lengths: padded} | {k: p for k, p in family.plans.items() if k != lengths}
                return padded
        return None

    def _traced_call(self, signature: Hashable, arguments: Flattened, known: int | None) -> Any:
        watch, plan = self._current_watch(), self.planner.find(signature)
        earlier = plan.first_trace.tracer if plan and plan.first_trace else None
        tracer = Tracer(watch.arrays, earlier, is_live=True)
        try:
            traced = self._trace(arguments, tracer)
            if tracer.was_noticed:  # Then only what it does to itself without a tracer counts.
                watch.undo_changes()
            if tracer.was_noticed and not plan:
                tracer.undo_draws()
                if not agrees_untraced(self._forward, arguments, traced):
                    raise tracer.note_refusal(self._name, "gives another result when `jit.is_tracing()`")
        except BaseException as error:
            _undo(watch, tracer)
            if isinstance(error, Exception):
                return _NotRun(self._explained(error))
            raise
        if not watch.is_unchanged():
            _undo(watch, tracer)
            # The first time, the model may just have filled a cache.
            self._remember(signature, _CHANGED_THE_MODEL)
            return _NotRun(self._changes_itself() if known == _CHANGED_THE_MODEL else None)
        if overlaps(arguments.arrays, traced.trace.outcome.written):
            _undo(watch, tracer)
            return _NotRun()
        result = _delivered(traced, arguments)
        try:
            has_kept, self._keeps_nothing = self._keeps_nothing is False, False
            require_nothing_kept(traced, tracer)
            self._keeps_nothing = not has_kept
            self._learn(signature, traced, tracer, plan)
        except Exception as error:  # The call itself has succeeded.
            self._give_up(signature, self._explained(error))
        return result

    def _learn(self, signature: Hashable, traced: Traced, tracer: Tracer, plan: Plan | None) -> None:
        fingerprint = traced.trace.fingerprint()
        if plan and plan.first_trace:
            require_same(plan.first_trace.fingerprint, fingerprint)
            self._outer.watch(tracer.lasting())
            plan.first_trace = None
        elif not plan:
            plan = self.planner.make(traced.trace)
            plan.first_trace = _FirstTrace(fingerprint, tracer.retired())
            self.planner.keep(signature, plan)

    def _trace(self, arguments: Flattened, tracer: Tracer) -> Traced:
        return trace(self._forward, self._name, arguments, tracer)

    def _is_current(self) -> bool:
        calls = self._eager_calls
        if self._watch is None or self._outer.changed_places():
            return False
        if (self.is_exposed or calls != self._looked_at) and not self._watch.is_unchanged():
            return False
        self._looked_at = calls
        return True

    def _current_watch(self) -> Watch:
        if self._watch is None or not self._is_current():
            self.planner.forget()
            self._watch, self._outer = Watch(self._model, ignored=self), OuterWeights()
            self._keeps_nothing = None
        return self._watch

    def _remember(self, signature: Hashable, news: int | None = None) -> int | None:
        """Return what was known of a signature before."""
        key = hash(signature)
        known = self._history.pop(key, None)
        self._history[key] = news or known or _SEEN
        if len(self._history) > _MOST_REMEMBERED:
            self._history.popitem(last=False)
        return known

    def _changes_itself(self) -> str:
        code = getattr(self._forward, "__code__", None)
        place = f"{self._name}.forward" + (f" at {code.co_filename}:{code.co_firstlineno}" if code else "")
        return f"freeze: {place} changes the model's attributes; a plan cannot follow that"

    def _explained(self, error: Exception) -> str:
        return (
            str(error)
            if str(error).startswith("freeze:")
            else f"freeze: planning {self._name} gave {error!r}"
        )

    def _give_up(self, signature: Hashable, obstacle: str) -> None:
        with planning:
            if signature is not None:
                self._remember(signature, _REFUSED)
                self.planner.drop(signature)
            is_news = obstacle not in self._said
            self._said.add(obstacle)
        if is_news:
            warnings.warn(f"{obstacle}, so such calls run eagerly", stacklevel=frames_to_the_caller())


def _requires_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value._requires_grad


def _undo(watch: Watch, tracer: Tracer) -> None:
    tracer.undo_draws()
    watch.undo_changes()


def _delivered(traced: Traced, arguments: Flattened) -> Any:
    """Give the caller what a traced call did to the copies of its arguments, and its result."""
    outcome = traced.trace.outcome
    for place in outcome.written:
        copy_to(arguments.arrays[place], traced.inputs[place])
    arrays = [
        output.within(arguments.arrays[output.place]) if output.is_argument else array
        for output, array in zip(outcome.outputs, traced.results.arrays, strict=True)
    ]
    return outcome.delivered(arrays, arguments)
