"""The model that `freeze` returns when it is given examples."""

import warnings
from collections.abc import Hashable
from itertools import chain
from typing import Any

from specnn_runtime._freeze.formats import weights_summary
from specnn_runtime._freeze.memory import overlapping_replicas
from specnn_runtime._freeze.plan import Plan
from specnn_runtime._freeze.planner import Planner, Profile, planning, signature_of
from specnn_runtime._freeze.snapshot import OuterWeights
from specnn_runtime._freeze.structure import Flattened, rebuild, rebuild_call
from specnn_runtime._freeze.tracer import Tracer
from specnn_runtime._freeze.tracing import require_same, trace
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.large.copying import copied
from specnn_runtime._spec.namespaces import publish
from specnn_runtime._tensor import no_grad


class FrozenModel:
    """A model's forward pass as a plan of fused steps. `freeze` makes one; call it as you would the model."""

    def __init__(self, _model: Module) -> None:
        self._model = _model
        self._planner = Planner(writes_back=False)
        self._outer = OuterWeights()

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """Return the model's result, in new tensors without gradients."""
        arguments = Flattened.of_call(args, keywords, is_live=False)
        signature = signature_of(arguments.description)
        plan = self._planner.find(signature) or (self._planner.spend() and self._plan(signature, arguments))
        copies = self._planner.replay(plan, arguments.arrays) if plan else None
        if plan and copies is not None:
            return rebuild(plan.outcome.result, iter(copies), [])
        return self._run_eagerly(arguments)

    def profile(self, /, *args: Any, **keywords: Any) -> Profile:
        """Return each step's median time on these inputs, as pairs that print as a table."""
        arguments = Flattened.of_call(args, keywords, is_live=False)
        return self._planner.profile(
            self._plan(signature_of(arguments.description), arguments), arguments.arrays
        )

    def __repr__(self) -> str:
        latest = self._planner.latest
        plan = str(latest or "planned at the first call").replace("\n", "\n  ")
        weights = weights_summary(self._model, latest.packed_weights() if latest else [])
        return f"FrozenModel of {type(self._model).__name__}(\n  {weights}\n  {plan}\n)"

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenModel, (self._model,)

    def _plan(self, signature: Hashable, arguments: Flattened) -> Plan:
        """Trace the model twice, unless there is a plan. Random generators are left as they were."""
        with planning:
            if plan := self._planner.find(signature):
                return plan
            self._outer.require_unchanged()
            model, name = self._model, type(self._model).__name__
            state = [tensor._array for tensor in chain(model.parameters(), model.buffers())]
            first = Tracer(state)
            second = Tracer(state, first)
            try:
                traced, again = (trace(model, name, arguments, tracer).trace for tracer in (first, second))
            finally:
                second.undo_draws()
                first.undo_draws()
            require_same(traced.fingerprint(), again.fingerprint())
            self._outer.watch(second.lasting())
            if traced.changes_arguments:
                warnings.warn(
                    f"freeze: {name} writes to an argument, but a model frozen with examples works on copies "
                    "and leaves the caller's alone; use freeze(model), or return what the caller needs",
                    stacklevel=3,
                )
            del again, first, second
            empty_cache()
            plan = self._planner.make(traced)
            self._planner.keep(signature, plan)
            return plan

    def _run_eagerly(self, arguments: Flattened) -> Any:
        args, keywords = rebuild_call(arguments.description, iter(overlapping_replicas(arguments.arrays)), [])
        results = Flattened(is_live=False, is_result=True)
        with planning, no_grad():
            self._outer.require_unchanged()
            result = results.describe(self._model(*args, **keywords))
        return rebuild(result, map(copied, results.arrays), [])


publish("specnn", FrozenModel)
