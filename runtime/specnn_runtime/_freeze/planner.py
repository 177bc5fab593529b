"""A model's plans: when to make one, which to keep, and running them."""

import math
import statistics
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import call

from specnn_runtime._freeze.memory import overlaps
from specnn_runtime._freeze.packing import Store
from specnn_runtime._freeze.plan import Bound, Plan, Workspace
from specnn_runtime._freeze.tracing import Trace
from specnn_runtime._kernels.convolution.switch import allows_winograd
from specnn_runtime._native import Array, get_num_threads
from specnn_runtime._native.locks import hold_across_forks
from specnn_runtime._native.pool import empty_cache
from specnn_runtime._nn import global_hooks
from specnn_runtime._operators.large.copying import copied, copy_to
from specnn_runtime._tensor import get_default_dtype
from specnn_runtime._tensor.dispatching import quiet
from specnn_runtime._tensor.modes import state

_MOST_BYTES = 256 * 2**20
# Making a plan takes as long as several eager calls. Once the first plans are spent, it takes this many calls
# to earn another, so that a stream of new shapes is never much slower than the model.
_FIRST_PLANS, _CALLS_PER_PLAN = 128, 32
# A model with more operations than this gets fewer first plans, which then take about as long in all.
_SMALL_TRACE = 192
_PROFILE_RUNS = 5
# Whatever else than its arguments can change a model's result or its plan. Each value gets plans of its own.
SETTINGS: tuple[Callable[[], Hashable], ...] = (
    get_num_threads,
    get_default_dtype,
    allows_winograd,
    lambda: state.autocast,
    lambda: (*global_hooks._global_forward_pre_hooks, *global_hooks._global_forward_hooks),
)

# Planning runs the model's own Python code, which may not expect threads.
planning = threading.RLock()
hold_across_forks(planning)


def signature_of(arguments: Hashable) -> Hashable:
    """Return all that a plan depends on, given the description of a call's arguments."""
    return (arguments, *map(call, SETTINGS))


class Profile(list[tuple[str, float]]):
    """A pair of a description and a time in seconds for each step. It prints as a table."""

    def __repr__(self) -> str:
        total = sum(seconds for _, seconds in self)
        rows = [*self, ("total", total)]
        return "\n".join(
            f"{1e3 * seconds:9.3f} ms {seconds / (total or 1):6.1%}  {step}" for step, seconds in rows
        )


class Planner:
    def __init__(self, *, writes_back: bool) -> None:
        """Unless it `writes_back`, the caller's arguments are left alone."""
        self._writes_back = writes_back
        self.latest: Plan | None = None
        self._plans: dict[Hashable, Plan] = {}
        # With the most recently used last. Signatures are slow to hash, so this goes by the plan.
        self._recency: OrderedDict[Plan, Hashable] = OrderedDict()
        self._store = Store()
        self._idle: list[Workspace] = []
        self._credit = self._most_credit = _FIRST_PLANS * _CALLS_PER_PLAN

    def find(self, signature: Hashable) -> Plan | None:
        """Return the plan for a call, if there is one, and count the call."""
        self._credit = min(self._credit + 1, self._most_credit)
        plan = self._plans.get(signature)
        if plan and plan is not self.latest:
            self.latest = plan
            with suppress(KeyError):  # another thread has just evicted it
                self._recency.move_to_end(plan)
        return plan

    def spend(self, plans: int = 1) -> bool:
        """Return whether more plans can be afforded now, and if so pay for them."""
        price = min(plans * _CALLS_PER_PLAN, self._most_credit)
        if self._credit < price:
            return False
        self._credit -= price
        return True

    def make(self, trace: Trace) -> Plan:
        """Return a new plan, with its kernels compiled. The caller holds `planning`, as for `keep`."""
        plans = math.ceil(_FIRST_PLANS * min(1, _SMALL_TRACE / len(trace.calls)))
        self._most_credit = plans * _CALLS_PER_PLAN
        plan = self.latest = quiet().run(Plan, trace, self._store, self._writes_back)
        with self._bound(plan):
            return plan

    def keep(self, signature: Hashable, plan: Plan) -> None:
        self.drop(signature)
        self._plans[signature], self._recency[plan] = plan, signature
        while len(self._plans) > 1 and sum(kept.nbytes for kept in [*self._recency]) > _MOST_BYTES:
            self.drop(next(iter([*self._recency.values()])))

    def drop(self, signature: Hashable) -> None:
        if plan := self._plans.pop(signature, None):
            del self._recency[plan]

    def forget(self) -> None:
        """Drop all that was made from the weights as they were."""
        self._plans, self._recency, self._store, self.latest = {}, OrderedDict(), Store(), None

    def replay(self, plan: Plan, arrays: Sequence[Array]) -> list[Array] | None:
        """Return copies of the outputs, or None if the model must run instead."""
        written = plan.outcome.written
        # In the arena, a write to one argument would not reach another that overlaps it.
        if written and overlaps(arrays, written):
            return None
        with self._bound(plan) as bound:
            lent = bound.load(arrays, borrows=True)
            if not quiet().run(bound.run):
                return None
            for place, contents in zip(written if self._writes_back else (), bound.outputs, strict=False):
                if place not in lent or place in plan.replaced:
                    copy_to(arrays[place], contents)
            return [*map(copied, bound.outputs[len(written) :])]

    def profile(self, plan: Plan, arrays: Sequence[Array]) -> Profile:
        rounds = []
        with self._bound(plan) as bound:
            for _ in range(_PROFILE_RUNS):
                bound.load(arrays, borrows=False)
                rounds.append(quiet().run(bound.time_steps))
        return Profile(
            zip(plan.descriptions(), map(statistics.median, zip(*rounds, strict=True)), strict=True)
        )

    @contextmanager
    def _bound(self, plan: Plan) -> Iterator[Bound]:
        try:
            workspace = self._idle.pop()
        except IndexError:
            empty_cache()  # The new arena takes its place.
            workspace = Workspace()
        try:
            yield workspace.bound(plan)
        finally:
            self._idle.append(workspace)
