"""Timing contenders in turns, each in a process of its own, so that all meet the same busy moments."""

import statistics
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

_call: Any = None


def set_up(prepare: Callable[..., Callable[[], Any]], *args: Any) -> Any:
    """In a contender's process: make the call that will be timed, and return its result."""
    global _call
    _call = prepare(*args)
    return _call()


def _turn(seconds: float) -> float:
    marks = [time.perf_counter()]
    while marks[-1] - marks[0] < seconds:
        _call()
        marks.append(time.perf_counter())
    return float(np.median(np.diff(marks)))


def take_turns(processes: Mapping[str, Executor], rounds: int, seconds: float) -> dict[str, float]:
    """Return each contender's median time for a call."""
    turns: dict[str, list[float]] = {name: [] for name in processes}
    for name in [*processes] * rounds:
        time.sleep(0.05)  # for the last contender's threads to stop spinning
        turns[name].append(processes[name].submit(_turn, seconds).result())
    return {name: statistics.median(times) for name, times in turns.items()}
