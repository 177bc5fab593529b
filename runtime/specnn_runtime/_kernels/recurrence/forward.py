"""The forward time loop. A step multiplies one panel of each gate, and applies the cell while they are in L1."""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import pack_panels
from specnn_runtime._kernels.matrix.panel import multiply_panel, panel_width
from specnn_runtime._kernels.recurrence.layout import GRU, LSTM, TANH, Layer, own_columns
from specnn_runtime._kernels.recurrence.lockstep import in_lockstep
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, load, maximum, sigmoid, store, tanh


class Forward(NamedTuple):
    layer: Layer
    weight: Array  # empty if `gates` and `cells` already hold the products with the hidden state
    projection: Array
    packed_weight: Array
    packed_projection: Array
    candidate_bias: Array  # a GRU's, which the reset gate scales
    previous_hidden: Array  # `layer.previous` as offsets into `hidden`
    gates: Array  # the products with the input, which become the gates' values
    cells: Array  # an LSTM's cell states, or the hidden state's part of a GRU's candidates
    unprojected: Array  # `hidden` itself if the layer does not project
    hidden: Array


@helper
def _apply_cell(job: Forward, row0: int, rows: int, column0: int, column1: int) -> None:
    layer, gates, cells, size = job.layer, job.gates, job.cells, job.layer.size
    for row in range(row0, row0 + rows):
        before = layer.previous[row] * size
        for column in range(column0, column1, lanes(gates)):
            at, here, count = row * layer.gates * size + column, row * size + column, column1 - column
            first = load(gates, at, count)
            if layer.cell == LSTM or layer.cell == GRU:
                first, second = sigmoid(first), sigmoid(load(gates, at + size, count))
                third = load(gates, at + 2 * size, count)
                third = tanh(third if layer.cell == LSTM else third + first * load(cells, here, count))
                if layer.cell == LSTM:
                    shown = sigmoid(load(gates, at + 3 * size, count))
                    cell = second * load(cells, before + column, count) + first * third
                    store(gates, at + 3 * size, shown, count)
                    store(cells, here, cell, count)
                    result = shown * tanh(cell)
                else:
                    result = third + second * (load(job.hidden, before + column, count) - third)
                store(gates, at + size, second, count)
                store(gates, at + 2 * size, third, count)
            else:
                result = first = tanh(first) if layer.cell == TANH else maximum(first, 0)
            store(gates, at, first, count)
            store(job.unprojected, here, result, count)


@helper
def _advance(phase: int, seat: int, job: Forward) -> None:
    """A time step is one phase, or two if the layer projects its output."""
    layer, width = job.layer, panel_width(job.gates)
    step, projecting = phase >> layer.projects, phase & layer.projects
    row0, rows = layer.steps[step, 0], layer.steps[step, 1]
    if projecting:
        weight, packed, gates = job.projection, job.packed_projection, 1
        columns, depth = layer.output_size, layer.size
    else:
        weight, packed, gates = job.weight, job.packed_weight, layer.gates if job.weight.size else 0
        columns, depth = layer.size, layer.output_size
    start, stop, panel = own_columns(packed, columns, seat, layer.seats)
    previous = job.previous_hidden[row0:]
    for column in range(start, stop, width):
        count = min(width, stop - column)
        for gate in range(gates):
            at = (panel * gates + gate) * depth * width
            if step == 0:
                source = (gate * columns + column) * depth
                pack_panels(layer.engine, weight, source, 1, depth, packed, at, depth, count)
            size, right = (rows, count, depth), (packed, at, layer.by_width)
            if projecting:
                left = (job.unprojected, row0 * depth, depth, layer.by_one)
                multiply_panel(
                    layer.engine, size, left, right, (job.hidden, row0 * columns + column, columns)
                )
                continue
            out = addend = (job.gates, (row0 * gates + gate) * columns + column, gates * columns)
            if layer.cell == GRU and gate == 2:
                out, addend = (job.cells, row0 * columns + column, columns), (job.candidate_bias, column, 0)
            multiply_panel(layer.engine, size, (job.hidden, 0, previous, layer.by_one), right, out, addend)
        if not projecting:
            _apply_cell(job, row0, rows, column, column + count)
        panel += 1


advance = in_lockstep(_advance)
