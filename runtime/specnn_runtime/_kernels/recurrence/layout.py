"""How a recurrent layer's rows, columns and weights are laid out, in both directions.

Rows are the time steps one after another, each with the sequences that are still running, as in a
PackedSequence. Threads share a layer in one of two ways. If the weights fit in a core's cache, a shard takes
some of the sequences through all the steps alone. Otherwise it owns a run of the columns, keeps their weights
in cache, and waits for the other shards after each step. Either way it packs its weights once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.panel import panel_width
from specnn_runtime._kernels.recurrence.lockstep import in_lockstep
from specnn_runtime._native import Array, Kernel, helper
from specnn_runtime._native.vector import lanes

TANH, RELU, LSTM, GRU = range(4)
GATES = (1, 1, 4, 3)


class Layer(NamedTuple):
    engine: Engine
    cell: int
    gates: int
    size: int  # of a gate
    output_size: int  # smaller than `size` if the layer projects its output
    projects: int
    column_shares: int
    stages_per_phase: int  # a time step is one stage, or two if the layer projects
    members: Array  # for each shard, where its sequences start and stop
    steps: Array  # the first row and the number of rows of each time step, in the order of the forward pass
    # For each row, the row of its previous state. The initial states lie after the last time step's rows.
    previous: Array
    by_one: Array
    by_width: Array


@helper
def own_columns(layer: Layer, like: Array, columns: int, shard: int) -> tuple[int, int, int]:
    """Return where a shard's columns start and stop, and the number of its first panel."""
    share = -(-columns // layer.column_shares & -lanes(like))
    start = shard * share if layer.column_shares > 1 else 0
    return start, min(columns, start + share), shard * -(-share // panel_width(like))


@helper
def own_rows(layer: Layer, step: int, shard: int) -> tuple[int, int]:
    """Return a shard's first row in a time step, and how many it has."""
    first = layer.members[shard, 0]
    return layer.steps[step, 0] + first, max(0, min(layer.steps[step, 1], layer.members[shard, 1]) - first)


def time_loop(run_stage: Callable[[int, int, Any], None]) -> Kernel:
    """Return the kernel that runs the helper `run_stage(stage, shard, state)` for every stage and shard."""

    @helper
    def run_phase(phase: int, shard: int, state: Any) -> None:
        for stage in range(phase * state.layer.stages_per_phase, (phase + 1) * state.layer.stages_per_phase):
            run_stage(stage, shard, state)

    return in_lockstep(run_phase)
