"""Times a spec's benchmark cases beside torch and beside a plain copy."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from specnn_generator.trials.case import Call, Case, tensors_in
from specnn_generator.trials.references import Unavailable, torch_subject

_ROUNDS, _NAP = 5, 0.005
_Work = Callable[[], object]


class Timing(NamedTuple):
    direction: str
    seconds: float
    copies: float  # Our time over that of a copy which moves as many bytes.
    speedup: float | None  # torch's time over ours.


def interleaved(contenders: Sequence[_Work], seconds: float) -> list[float]:
    """Seconds per call of each. They take turns, so that a change in the host's speed meets them all.

    A turn is a burst whose first call is not counted: it refills the caches and wakes the threads.
    """
    turn = seconds / (_ROUNDS * len(contenders))
    rounds = [[_burst(work, turn) for work in contenders] for _ in range(_ROUNDS)]
    first = statistics.median(times[0] for times in rounds)
    return [first * statistics.median(t[n] / t[0] for t in rounds) for n in range(len(contenders))]


def _let_threads_settle() -> None:
    """Wait, for a tenth of a second at most, until the last contender's threads have stopped spinning."""
    for _ in range(20):
        used = time.process_time()
        time.sleep(_NAP)
        if time.process_time() - used < _NAP / 4:
            return


def _burst(work: _Work, seconds: float) -> float:
    if seconds:
        _let_threads_settle()
    work()
    marks = [time.perf_counter()]
    while len(marks) < 2 or marks[-1] - marks[0] < seconds:
        work()
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks)))


def time_case(case: Case, seconds: float) -> Iterator[Timing]:
    calls = [Call(case, "float32")]
    with suppress(Unavailable):
        if subject := torch_subject(case.spec):
            calls.append(Call(case, "float32", subject))
    for direction, prepare in (("forward", _forward), ("backward", _backward)):
        if (ours := prepare(calls[0])) is None:
            continue
        work, touched = ours
        peers = [peer[0] for call in calls[1:] if (peer := prepare(call))]
        own, copy, *theirs = interleaved([work, _copy(touched), *peers], seconds)
        yield Timing(direction, own, own / copy, theirs[0] / own if theirs else None)


def _forward(call: Call) -> tuple[_Work, list[Any]] | None:
    work = call.subject.library.no_grad()(call.forward)
    return work, [*_operands(call), *work()]


def _backward(call: Call) -> tuple[_Work, list[Any]] | None:
    outputs = call.forward()
    roots, upstream = call.upstream(outputs)
    if not roots:
        return None
    # Stop at the module's own inputs, unless it has overwritten one.
    intact = {name: call.inputs[name] for name in call.case.variables if call.inputs[name] is not outputs[0]}
    variables = list((call.leaves | intact).values())
    grad = call.subject.library.autograd.grad

    def work() -> Any:
        return grad(roots, variables, upstream, retain_graph=True, allow_unused=True)

    return work, [*_operands(call), *upstream, *tensors_in(work())]


def _operands(call: Call) -> list[Any]:
    parameters = [] if call.module is None else list(call.module.parameters())
    return [*tensors_in(list(call.inputs.values())), *parameters]


def _copy(touched: list[Any]) -> _Work:
    """A copy both reads and writes its bytes, so it takes half as many as the pass touches."""
    source = np.ones(sum(tensor.nbytes for tensor in touched) // 2, np.uint8)
    target = source.copy()
    return lambda: np.copyto(target, source)
