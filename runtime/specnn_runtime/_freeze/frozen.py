"""`freeze`, and the model that it returns."""

import statistics
import threading
import time
import warnings
from collections import OrderedDict
from collections.abc import Callable, Hashable
from contextlib import suppress
from operator import call
from typing import Any

import numpy as np

from specnn_runtime._freeze.memory import overlapping_replicas
from specnn_runtime._freeze.plan import Plan, Workspace, joined
from specnn_runtime._freeze.products import Packed
from specnn_runtime._freeze.snapshot import OuterWeights, private_copy
from specnn_runtime._freeze.steps import Run
from specnn_runtime._freeze.structure import flatten, flatten_call, unflatten, unflatten_call
from specnn_runtime._freeze.tracing import trace
from specnn_runtime._kernels.convolution.switch import allows_winograd
from specnn_runtime._native import Array, get_num_threads
from specnn_runtime._native.locks import hold_across_forks
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copied
from specnn_runtime._spec.namespaces import publish
from specnn_runtime._tensor import get_default_dtype, no_grad
from specnn_runtime._tensor.dispatching import quiet
from specnn_runtime._tensor.modes import state

_MOST_PLANS = 64
_PROFILE_RUNS = 5
_OVERLAP_EFFORT: Any = 1000  # Enough for NumPy to see that interleaved slices do not touch.
# Whatever else than its arguments can change a model's result or its plan. Each value gets plans of its own.
SETTINGS: tuple[Callable[[], Hashable], ...] = (
    get_num_threads,
    get_default_dtype,
    allows_winograd,
    lambda: state.autocast,
)

# Planning runs the model's own Python code, which may not expect threads.
_planning = threading.RLock()
hold_across_forks(_planning)


class Profile(list[tuple[str, float]]):
    """A pair of a description and a time in seconds for each step. It prints as a table."""

    def __repr__(self) -> str:
        total = sum(seconds for _, seconds in self)
        rows = [*self, ("total", total)]
        return "\n".join(
            f"{1e3 * seconds:9.3f} ms {seconds / (total or 1):6.1%}  {step}" for step, seconds in rows
        )


class FrozenModel:
    """A model's forward pass as a plan of fused steps. `freeze` makes one; call it as you would the model."""

    def __init__(self, _model: Module) -> None:
        self._model = _model
        # With the most recently used last.
        self._plans: OrderedDict[Hashable, Plan] = OrderedDict()
        self._latest: Plan | None = None
        self._packed = Packed()
        self._outer = OuterWeights()
        self._idle: list[Workspace] = []

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Return the model's result, in new tensors without gradients."""
        arrays: list[Array] = []
        arguments = flatten_call(args, keywords, arrays)
        plan = self._plan(arguments, arrays)
        # In the arena, a write to one argument would not reach another that overlaps it.
        if not (plan.written and _overlaps(arrays, plan.written)):
            workspace = self._workspace()
            try:
                bound = workspace.loaded(plan, arrays)
                quiet().run(_run, bound.runs)
                # Where Winograd spreads a NaN or an infinity over its tile, the model keeps it in place.
                if not bound.nonfinite[0]:
                    return unflatten(plan.result, map(copied, bound.outputs))
            finally:
                self._idle.append(workspace)
        return self._run_eagerly(arguments, arrays)

    def profile(self, *args: Any, **keywords: Any) -> Profile:
        """Return each step's median time on these inputs, as pairs that print as a table."""
        arrays: list[Array] = []
        plan = self._plan(flatten_call(args, keywords, arrays), arrays)
        rounds, workspace = [], self._workspace()
        for _ in range(_PROFILE_RUNS):
            steps = [*map(joined, workspace.loaded(plan, arrays).steps)]
            rounds.append([quiet().run(_run, runs) for runs in steps])
        self._idle.append(workspace)
        times = map(statistics.median, zip(*rounds, strict=True))
        return Profile(zip((step.description for step in plan.steps), times, strict=True))

    def __repr__(self) -> str:
        plan = str(self._latest or "planned at the first call").replace("\n", "\n  ")
        return f"FrozenModel of {type(self._model).__name__}(\n  {plan}\n)"

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenModel, (self._model,)

    def _plan(self, arguments: Hashable, arrays: list[Array]) -> Plan:
        key = (arguments, *map(call, SETTINGS))
        plan = self._plans.get(key)
        if plan is None:
            with _planning:
                plan = self._plans.get(key) or self._new_plan(arguments, arrays)
                self._plans[key] = plan
                while len(self._plans) > _MOST_PLANS:
                    self._plans.popitem(last=False)
        elif plan is not self._latest:
            with suppress(KeyError):  # another thread has just evicted it
                self._plans.move_to_end(key)
        self._latest = plan
        return plan

    def _new_plan(self, arguments: Hashable, arrays: list[Array]) -> Plan:
        traced = trace(self._model, arguments, arrays, self._outer)
        if traced.changes_arguments:
            warnings.warn(
                f"freeze: {type(self._model).__name__} writes to an argument, but a frozen model works on "
                "copies and leaves the caller's alone; return what the caller needs",
                stacklevel=4,
            )
        empty_cache()
        return quiet().run(Plan, traced, self._packed)

    def _workspace(self) -> Workspace:
        try:
            return self._idle.pop()
        except IndexError:
            empty_cache()  # The new arena takes its place.
            return Workspace()

    def _run_eagerly(self, arguments: Hashable, arrays: list[Array]) -> Any:
        args, keywords = unflatten_call(arguments, iter(overlapping_replicas(arrays)), [])
        outputs: list[Array] = []
        with _planning, no_grad():
            self._outer.require_unchanged()
            result = flatten(self._model(*args, **keywords), outputs)
        return unflatten(result, map(copied, outputs))


publish("specnn", FrozenModel)


def _overlaps(arrays: list[Array], written: list[int]) -> bool:
    others = ((place, other) for place in written for other in range(len(arrays)) if other != place)
    return any(np.may_share_memory(arrays[place], arrays[other], _OVERLAP_EFFORT) for place, other in others)


def _run(runs: list[Run]) -> float:
    """Return the seconds that they take."""
    began = time.perf_counter()
    for run in runs:
        run()
    return time.perf_counter() - began


def freeze(model: Module, /, *example_inputs: Any, **example_keywords: Any) -> FrozenModel:
    """Return a faster stand-in for a model in eval mode, with a private copy of its weights.

    It is planned for the example's shapes now, and for other shapes when it is first called with them.

    It warns if the model writes to an argument, since the frozen one leaves the caller's alone.

    Raises:
        RuntimeError: The model is in train mode, or does something that a plan cannot follow, such as
            branching on a tensor's values. The message names the place.
    """
    if not isinstance(model, Module):
        raise TypeError(f"freeze: expected a Module, got {type(model).__name__}")
    for name, module in model.named_modules():
        if module.training:
            where = f"{name} ({type(module).__name__})" if name else type(module).__name__
            raise RuntimeError(f"freeze: {where} is in train mode; call model.eval() first")
    empty_cache()
    frozen = FrozenModel(private_copy(model))
    del model, module  # If the caller keeps no reference either, its weights are freed before planning.
    # This plans and compiles. No arena is filled until a call, when the original model may be gone.
    arrays: list[Array] = []
    Workspace().bound(frozen._plan(flatten_call(example_inputs, example_keywords, arrays), arrays))
    empty_cache()
    return frozen
