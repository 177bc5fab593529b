"""One direction of one recurrent layer, on contiguous arrays that have been checked."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._kernels.matrix.engine import engine_for
from specnn_runtime._kernels.matrix.multiply import CACHE_BYTES, blocks_of, multiply
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._kernels.recurrence.backward import Backward, retreat
from specnn_runtime._kernels.recurrence.forward import Forward, advance
from specnn_runtime._kernels.recurrence.layout import GATES, GRU, LSTM, Layer
from specnn_runtime._kernels.recurrence.lockstep import run_phases
from specnn_runtime._native import Array, Kernel, empty, get_num_threads
from specnn_runtime._native.cpu import VECTOR_BYTES

# Multiply-adds in one step that repay a thread's wait for the others. Reading a weight costs about three.
_SHARE_OF_A_STEP = 80_000
_READING_A_WEIGHT = 3
# With fewer sequences than this, a shard's tile waits for its weights.
_FEWEST_SEQUENCES = 4
# Packing this many weights takes less time than another launch.
_QUICKLY_PACKED = 16384


class Schedule(NamedTuple):
    """`Layer.steps` and `Layer.previous`, and the row of each sequence's final state."""

    steps: Array
    previous: Array
    final: Array
    rows_up_to: Array  # the lengths of the sequences, added up


class Weights(NamedTuple):
    input: Array
    hidden: Array
    input_bias: Array | None
    hidden_bias: Array | None
    projection: Array | None


class Trace(NamedTuple):
    """What backward needs of the forward pass. None of it is shared with the outputs."""

    schedule: Schedule
    gates: Array
    cells: Array
    unprojected: Array | None
    hidden_before: Array


def schedule_of(batch_sizes: Array, reverse: bool) -> Schedule:
    """Plan time steps that hold these numbers of sequences, which never increase."""
    ends = np.cumsum(batch_sizes)
    starts, total = ends - batch_sizes, ends[-1]
    member = np.arange(total) - np.repeat(starts, batch_sizes)
    steps = np.stack([starts, batch_sizes], 1)
    before = np.zeros_like(steps)
    if reverse:
        before[:-1] = steps[1:]
    else:
        before[1:] = steps[:-1]
    first, running = np.repeat(before, batch_sizes, 0).T
    previous = member + np.where(member < running, first, total)
    members = np.arange(batch_sizes[0])
    lengths = np.searchsorted(-batch_sizes, -members)
    final = members if reverse else members + starts[lengths - 1]
    return Schedule(steps[::-1].copy() if reverse else steps, previous, final, np.cumsum(lengths))


@lru_cache(maxsize=16)
def full_schedule(length: int, batch: int, reverse: bool) -> Schedule:
    return schedule_of(np.full(length, batch), reverse)


def run_forward(
    cell: int,
    schedule: Schedule,
    input: Array,
    initial: tuple[Array | None, Array | None],
    weights: Weights,
    recording: bool,
) -> tuple[Array, Array, Array | None, Trace | None]:
    """Return every row's hidden state, the final hidden and cell states, and the trace if it is wanted."""
    layer = _layer(cell, schedule, weights)
    rows, batch, size, dtype = len(input), len(schedule.final), layer.size, input.dtype
    hidden = empty((rows + batch, layer.output_size), dtype)
    cells = empty((rows + batch if cell in (LSTM, GRU) else 0, size), dtype)
    hidden[rows:], cells[rows:] = (0 if state is None else state for state in initial)
    unprojected = empty((rows, size), dtype) if layer.projects else hidden

    gates, nothing = multiply(input, weights.input.T, weights.input_bias), np.empty(0, dtype)
    if len(schedule.steps) == 1 and weights.hidden.size > _QUICKLY_PACKED:
        # One step does not repay packing the weights, and `multiply` has a kernel for a few rows.
        offsets = multiply(hidden[rows:], weights.hidden.T, weights.hidden_bias)
        recurrent, offset_step = nothing, gates.shape[1]
    else:
        offsets = np.zeros(gates.shape[1], dtype) if weights.hidden_bias is None else weights.hidden_bias
        recurrent, offset_step = weights.hidden, 0

    projection = nothing if weights.projection is None else weights.projection
    packed_weight = _room_for_panels(layer, size, recurrent.size // size, dtype)
    packed_projection = _room_for_panels(layer, layer.output_size, layer.projects * size, dtype)
    arrays: tuple[Array, ...] = (recurrent, projection, packed_weight, packed_projection, offsets)
    arrays += (schedule.previous * layer.output_size, gates, cells, unprojected, hidden)
    _run(advance, Forward(layer, offset_step, *[array.ravel() for array in arrays]))

    trace = None
    if recording:
        before = hidden.take(schedule.previous, 0, empty((rows, layer.output_size), dtype), "clip")
        trace = Trace(schedule, gates, cells, unprojected if layer.projects else None, before)
    final_cell = cells.take(schedule.final, 0) if cell == LSTM else None
    return hidden[:rows], hidden.take(schedule.final, 0), final_cell, trace


def run_backward(
    cell: int, trace: Trace, weights: Weights, grad_output: Array, grad_hidden: Array, grad_cell: Array
) -> tuple[Array, Array, Array]:
    """Return the gradients of the products with the input, with the hidden state and with the projection.

    `grad_hidden` and `grad_cell` are updated from the final states' gradients to the initial ones', except
    that the first step's product with the hidden state is left to the caller, who may not need it.
    """
    layer, dtype = _layer(cell, trace.schedule, weights), grad_output.dtype
    grad_gates = empty(trace.gates.shape, dtype)
    grad_recurrent = empty(trace.gates.shape, dtype) if cell == GRU else grad_gates
    grad_projected = empty(grad_output.shape if layer.projects else (0,), dtype)
    grad_unprojected = np.zeros((len(grad_hidden), layer.size), dtype) if layer.projects else grad_hidden
    projection = weights.hidden[:0] if weights.projection is None else weights.projection
    packed_weight = _room_for_panels(
        layer, layer.output_size, (len(layer.steps) > 1) * len(weights.hidden), dtype
    )
    packed_projection = _room_for_panels(layer, layer.size, len(projection), dtype)
    arrays: tuple[Array, ...] = (weights.hidden, projection, packed_weight, packed_projection)
    arrays += (trace.gates, trace.cells, trace.hidden_before, grad_output)
    arrays += (grad_hidden, grad_unprojected, grad_cell, grad_projected, grad_gates, grad_recurrent)
    state = Backward(layer, *[array.ravel() for array in arrays])
    _run(retreat, state)
    return grad_gates, grad_recurrent, grad_projected


def _run(time_loop: Kernel, state: Forward | Backward) -> None:
    layer = state.layer
    phases = (len(layer.steps) << layer.projects) // layer.stages_per_phase
    run_phases(time_loop, phases, len(layer.members), state)


def _layer(cell: int, schedule: Schedule, weights: Weights) -> Layer:
    hidden, steps, batch, rows = (
        weights.hidden,
        len(schedule.steps),
        len(schedule.final),
        len(schedule.previous),
    )
    size, projects = len(hidden) // GATES[cell], int(weights.projection is not None)
    worth = hidden.size * (rows + _READING_A_WEIGHT * steps) // _SHARE_OF_A_STEP
    # A share has at least two vectors of columns, below which the tile runs slowly.
    shares = max(1, min(get_num_threads(), worth // steps, size * hidden.itemsize // (2 * VECTOR_BYTES)))
    groups = min(get_num_threads(), worth, batch // _FEWEST_SEQUENCES)
    if groups > 1 and groups >= shares and hidden.nbytes <= CACHE_BYTES:
        bounds = np.searchsorted(schedule.rows_up_to, np.arange(groups + 1) * rows // groups, "right")
        shares, members = 1, np.stack([bounds[:-1], bounds[1:]], 1)
    else:
        members = np.array([(0, batch)] * shares)
    sizes = (GATES[cell], size, hidden.shape[1], projects, shares, steps << projects if shares == 1 else 1)
    tables = _tables(max(hidden.shape), hidden.itemsize)
    return Layer(engine_for(hidden.dtype), cell, *sizes, members, schedule.steps, schedule.previous, *tables)


@lru_cache(maxsize=16)
def _tables(depth: int, itemsize: int) -> tuple[Array, Array]:
    return np.arange(depth), np.arange(depth) * (PANEL_VECTORS * VECTOR_BYTES // itemsize)


def _room_for_panels(layer: Layer, columns: int, depth: int, dtype: np.dtype[Any]) -> Array:
    if not depth:
        return np.empty(0, dtype)
    width = PANEL_VECTORS * VECTOR_BYTES // dtype.itemsize
    panels = blocks_of(blocks_of(columns, layer.column_shares), width)
    return empty((len(layer.members) * panels * width * depth,), dtype)
