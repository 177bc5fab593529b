"""A `forward` that does all that the model's own does, and replays a plan whenever that is safe.

A kind of call is traced twice before its plan is used. Each trace is a call that the user made, so the model
never runs more often than it was asked to, except where a trace has to be given up.
"""

import gc
import warnings
from collections import OrderedDict
from collections.abc import Hashable
from contextlib import nullcontext
from functools import partial, update_wrapper
from types import MethodType
from typing import Any, NamedTuple

from specnn_runtime._freeze.interpreting import ShapeChangedError
from specnn_runtime._freeze.memory import overlaps
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import Planner, Profile, planning, signature_of
from specnn_runtime._freeze.snapshot import OuterWeights
from specnn_runtime._freeze.structure import Flattened
from specnn_runtime._freeze.tracer import Tracer, frames_to_the_caller
from specnn_runtime._freeze.tracing import Traced, require_same, trace
from specnn_runtime._freeze.watch import Watch
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copy_to
from specnn_runtime._tensor import Tensor, no_grad
from specnn_runtime._tensor.modes import state

_MOST_REMEMBERED = 4096
# What is known of a kind of call that has no plan.
_SEEN, _CHANGED_THE_MODEL, _REFUSED = range(3)
_NOT_RUN: Any = object()


class _FirstTrace(NamedTuple):
    fingerprint: list[tuple[int, str]]
    tracer: Tracer


class PlannedForward:
    def __init__(self, model: Module) -> None:
        self._model, self._forward = model, model.forward
        # Packages read the signature of `forward`.
        update_wrapper(self, self._forward, updated=())
        self.planner = Planner()
        self._watch: Watch | None = None
        self._outer = OuterWeights()
        # By the hash of the signature: a mistake can only cost time.
        self._history: OrderedDict[int, int] = OrderedDict()
        self._said: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of the model alone has no plans."""
        forward: Any = self._forward
        is_method = isinstance(forward, MethodType) and forward.__func__ is type(self._model).forward
        return partial, (type(self._model).forward, self._model) if is_method else (forward,)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        if state.tracer is not None:
            return self._forward(*args, **keywords)
        needs_gradients, reason = state.grad_enabled and self._model.training, None
        try:
            arguments = Flattened.of_call(args, keywords, is_live=True)
        except (TypeError, NotImplementedError, RecursionError) as error:
            reason = str(error)
        else:
            needs_gradients |= state.grad_enabled and any(map(_requires_grad, arguments.objects))
            if needs_gradients:
                reason = (
                    f"freeze: {type(self._model).__name__} is asked for gradients, which a plan cannot give"
                )
            else:
                result, reason = self._planned(arguments)
                if result is not _NOT_RUN:
                    return result
        with nullcontext() if needs_gradients else no_grad():
            result = self._forward(*args, **keywords)
        # Only now, since an error of the model's own is no news about plans.
        self._say(reason)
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
                    tracer.undo_draws()
                    watch.undo_changes()
        return self.planner.profile(plan, arguments.arrays)

    def _planned(self, arguments: Flattened) -> tuple[Any, str | None]:
        """Return the result, or else `_NOT_RUN` and any reason that the user should hear."""
        signature = signature_of(arguments.description)
        plan = self.planner.find(signature)
        if plan and not plan.first_trace and self._is_current():
            try:
                copies = self.planner.replay(plan, arguments.arrays, writes_back=True)
            except ShapeChangedError as error:
                with planning:
                    return _NOT_RUN, self._refuse(signature, error)
            if copies is None:
                return _NOT_RUN, None
            return plan.outcome.delivered(plan.outcome.arrays(copies, arguments), arguments), None
        with planning:
            # Most new shapes never come again, so only the very first is planned on sight.
            is_first = not self._history
            known = self._remember(signature)
            if known == _REFUSED or not (plan or ((is_first or known is not None) and self.planner.spend())):
                return _NOT_RUN, None
            return self._traced_call(signature, arguments, known)

    def _traced_call(
        self, signature: Hashable, arguments: Flattened, known: int | None
    ) -> tuple[Any, str | None]:
        watch, plan = self._current_watch(), self.planner.find(signature)
        earlier = plan.first_trace.tracer if plan and plan.first_trace else None
        tracer = Tracer(watch.arrays, earlier, is_live=True)
        traced, reason = None, None
        try:
            traced = self._trace(arguments, tracer)
        except Exception as error:
            reason = self._refuse(signature, error)
        finally:
            if traced is None or not watch.is_unchanged():
                watch.undo_changes()
                if traced is not None:
                    traced, reason = None, self._note_change(signature, known)
            if traced is None or overlaps(arguments.arrays, traced.trace.outcome.written):
                tracer.undo_draws()
                traced = None
        if traced is None:
            return _NOT_RUN, reason
        try:
            self._require_nothing_kept(traced, tracer)
            self._learn(signature, traced, tracer, plan)
        except RuntimeError as error:
            self._say(self._refuse(signature, error))
        outcome = traced.trace.outcome
        for place in outcome.written:
            copy_to(arguments.arrays[place], traced.inputs[place])
        arrays = [
            output.within(arguments.arrays[output.place]) if output.is_argument else array
            for output, array in zip(outcome.outputs, traced.results.arrays, strict=True)
        ]
        return outcome.delivered(arrays, arguments), None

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
        return trace(self._forward, type(self._model).__name__, arguments, tracer)

    def _require_nothing_kept(self, traced: Traced, tracer: Tracer) -> None:
        """A hook that collects features, for one, would get none from a plan."""
        returned = [value for value in traced.results.objects if isinstance(value, Tensor)]
        accounted = {id(tensor) for value in returned for tensor in (value, value._base)}
        # Garbage in cycles is seldom the cause, and slow to collect.
        for generation in (0, 1, 2):
            if accounted.issuperset(map(id, tracer.survivors())):
                return
            gc.collect(generation)
        for tensor in tracer.survivors():
            if id(tensor) not in accounted:
                raise tracer.note_refusal(
                    tracer.place_of(tensor), "computes a tensor that is kept after the call"
                )

    def _is_current(self) -> bool:
        return self._watch is not None and self._watch.is_unchanged() and not self._outer.changed_places()

    def _current_watch(self) -> Watch:
        if self._watch is None or not self._is_current():
            self.planner.forget()
            self._watch, self._outer = Watch(self._model, ignored=self), OuterWeights()
        return self._watch

    def _remember(self, signature: Hashable, news: int | None = None) -> int | None:
        """Return what was known of a signature before."""
        key = hash(signature)
        known = self._history.pop(key, None)
        self._history[key] = news or known or _SEEN
        if len(self._history) > _MOST_REMEMBERED:
            self._history.popitem(last=False)
        return known

    def _note_change(self, signature: Hashable, known: int | None) -> str | None:
        """The first time, the model may just have filled a cache."""
        if known != _CHANGED_THE_MODEL:
            self._remember(signature, _CHANGED_THE_MODEL)
            return None
        code = getattr(self._forward, "__code__", None)
        where = f" at {code.co_filename}:{code.co_firstlineno}" if code else ""
        place = f"{type(self._model).__name__}.forward{where}"
        return self._refuse(
            signature, f"freeze: {place} changes the model's attributes; a plan cannot follow that"
        )

    def _refuse(self, signature: Hashable, reason: object) -> str:
        self._remember(signature, _REFUSED)
        self.planner.drop(signature)
        text = str(reason)
        return (
            text
            if text.startswith("freeze:")
            else f"freeze: tracing {type(self._model).__name__} gave {reason!r}"
        )

    def _say(self, reason: str | None) -> None:
        if reason and reason not in self._said:
            self._said.add(reason)
            warnings.warn(f"{reason}, so such calls run eagerly", stacklevel=frames_to_the_caller())


def _requires_grad(value: Any) -> bool:
    return isinstance(value, Tensor) and value._requires_grad
