"""Time two threads beside one thread, on cores that are idle, taken by other processes or too few. Linux."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from networks import NETWORKS

import specnn

# Allowed cores, and busy processes on them.
CONDITIONS = {"idle": (2, 0), "one busy process": (2, 1), "two busy processes": (2, 2), "one core": (1, 0)}
ROUNDS, SECONDS_PER_TURN = 3, 0.25


def speed_up(call: Callable[[], object]) -> float:
    """Compare mean times, since a stall that a median would hide is what contention causes."""
    rates = {1: 0.0, 2: 0.0}
    for threads in [1, 2] * ROUNDS:
        specnn.set_num_threads(threads)  # New threads inherit the affinity.
        call()
        calls, began = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - began) < SECONDS_PER_TURN:
            call()
            calls += 1
        rates[threads] += calls / elapsed
    return rates[2] / rates[1]


@specnn.no_grad()
def main() -> None:
    image, cores = specnn.randn(1, 3, 224, 224), sorted(os.sched_getaffinity(0))
    calls = {
        "frozen ResNet-18": partial(specnn.freeze(NETWORKS["ResNet-18"]().eval(), image), image),
        "MiniLM, 32 tokens": partial(NETWORKS["MiniLM"]().eval(), specnn.randint(99, (1, 32))),
        "LSTM(256, 256)": partial(specnn.nn.LSTM(256, 256), specnn.randn(100, 16, 256)),
        "ReLU, 100,000 values": partial(specnn.nn.ReLU(), specnn.randn(100_000)),
    }
    print(f"| two threads' speed over one's | {' | '.join(calls)} |\n|---|{'--:|' * len(calls)}")
    for condition, (allowed, busy) in CONDITIONS.items():
        os.sched_setaffinity(0, cores[:allowed])
        with ExitStack() as neighbours:
            for _ in range(busy):
                neighbour = neighbours.enter_context(
                    subprocess.Popen([sys.executable, "-c", "while 1: pass"])
                )
                neighbours.callback(neighbour.kill)
            print(f"| {condition} | {' | '.join(f'{speed_up(call):.2f}x' for call in calls.values())} |")


if __name__ == "__main__":
    main()
