"""`freeze`, and the model that it returns."""

import copy
import statistics
import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from specnn_runtime._freeze.plan import Bound, Plan, Workspace, joined
from specnn_runtime._freeze.products import Packed
from specnn_runtime._freeze.steps import Run
from specnn_runtime._freeze.structure import flatten, unflatten
from specnn_runtime._freeze.tracing import trace
from specnn_runtime._native import Array, get_num_threads
from specnn_runtime._native.locks import hold_across_forks
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copied, copy_to
from specnn_runtime._spec.namespaces import publish
from specnn_runtime._tensor import no_grad
from specnn_runtime._tensor.dispatching import quiet

_MOST_PLANS = 64
_PROFILE_RUNS = 5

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
        self._idle: list[Workspace] = []

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        """Return the model's result, in new tensors without gradients."""
        arrays: list[Array] = []
        arguments = flatten((args, keywords), arrays)
        plan = self._plan(arguments, arrays)
        with self._loaded(plan, arrays) as bound:
            quiet().run(_run, bound.runs)
            if not bound.spread[0]:
                return unflatten(plan.result, map(copied, bound.outputs))
        # Winograd has spread a NaN or an infinity over its tile. The model itself keeps it where it belongs.
        args, keywords = unflatten(arguments, iter([array.copy() for array in arrays]))
        outputs: list[Array] = []
        with _planning, no_grad():
            result = flatten(self._model(*args, **keywords), outputs)
        return unflatten(result, iter([output.copy() for output in outputs]))

    def profile(self, *args: Any, **keywords: Any) -> Profile:
        """Return each step's median time on these inputs, as pairs that print as a table."""
        arrays: list[Array] = []
        plan = self._plan(flatten((args, keywords), arrays), arrays)
        rounds = []
        for _ in range(_PROFILE_RUNS):
            with self._loaded(plan, arrays) as bound:
                rounds.append([quiet().run(_run, runs) for runs in [*map(joined, bound.steps)]])
        times = map(statistics.median, zip(*rounds, strict=True))
        return Profile(zip((step.description for step in plan.steps), times, strict=True))

    def __repr__(self) -> str:
        plan = str(self._latest or "planned at the first call").replace("\n", "\n  ")
        return f"FrozenModel of {type(self._model).__name__}(\n  {plan}\n)"

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenModel, (self._model,)

    def _prepare(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """Plan and compile. No arena is filled until a call, when the original model may be gone."""
        arrays: list[Array] = []
        Workspace().bound(self._plan(flatten((args, keywords), arrays), arrays))
        empty_cache()

    def _plan(self, arguments: Hashable, arrays: list[Array]) -> Plan:
        key = (arguments, get_num_threads())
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
        graph, result = trace(self._model, arguments, arrays)
        empty_cache()
        return quiet().run(Plan, graph, result, self._packed)

    @contextmanager
    def _loaded(self, plan: Plan, arrays: list[Array]) -> Iterator[Bound]:
        try:
            workspace = self._idle.pop()
        except IndexError:
            empty_cache()  # The new arena takes its place.
            workspace = Workspace()
        try:
            bound = workspace.bound(plan)
            for slot, array in zip(bound.inputs, arrays, strict=True):
                copy_to(slot, array)
            bound.spread[0] = 0
            yield bound
        finally:
            self._idle.append(workspace)


publish("specnn", FrozenModel)


def _run(runs: list[Run]) -> float:
    """Return the seconds that they take."""
    began = time.perf_counter()
    for run in runs:
        run()
    return time.perf_counter() - began


def freeze(model: Module, /, *example_inputs: Any, **example_keywords: Any) -> FrozenModel:
    """Return a faster stand-in for a model in eval mode, with a private copy of its weights.

    It is planned for the example's shapes now, and for other shapes when it is first called with them.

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
    frozen = FrozenModel(copy.deepcopy(model))
    del model, module  # If the caller keeps no reference either, its weights are freed before planning.
    frozen._prepare(example_inputs, example_keywords)
    return frozen
