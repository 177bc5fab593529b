"""The forward time loop. A step multiplies one panel of each gate, then applies the cell to them in L1."""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import pack_panels
from specnn_runtime._kernels.matrix.panel import ABSENT, multiply_panel, panel_width
from specnn_runtime._kernels.recurrence.layout import GRU, LSTM, TANH, Layer, own_columns, own_rows, time_loop
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import Vector, lanes, load, maximum, sigmoid, store, tanh


class Forward(NamedTuple):
    layer: Layer
    offset_step: int
    weight: Array  # empty if `offsets` already holds the products with the hidden state
    projection: Array
    packed_weight: Array
    packed_projection: Array
    offsets: Array  # the hidden side's bias, with an `offset_step` of 0, or all of that side for each row
    previous_hidden: Array  # `layer.previous` as offsets into `hidden`
    gates: Array  # the products with the input, which become the gates' values
    cells: Array  # an LSTM's cell states, or the hidden state's part of a GRU's candidates
    unprojected: Array  # `hidden` itself if the layer does not project
    hidden: Array


@helper
def _summed(state: Forward, at: int, offset: int, count: int) -> Vector:
    return load(state.gates, at, count) + load(state.offsets, offset, count)


@helper
def _apply_cell(state: Forward, row0: int, rows: int, column0: int, column1: int) -> None:
    """Two sweeps, because one chain of sigmoid, tanh and tanh is too long for the processor to overlap."""
    layer, gates, cells, size = state.layer, state.gates, state.cells, state.layer.size
    for row in range(row0, row0 + rows if layer.gates > 1 else row0):
        before = layer.previous[row] * size
        for column in range(column0, column1, lanes(gates)):
            at, here, count = row * layer.gates * size + column, row * size + column, column1 - column
            offset = row * state.offset_step + column
            first = sigmoid(_summed(state, at, offset, count))
            second = sigmoid(_summed(state, at + size, offset + size, count))
            if layer.cell == LSTM:
                third = tanh(_summed(state, at + 2 * size, offset + 2 * size, count))
                cell = second * load(cells, before + column, count) + first * third
            else:
                cell = load(state.offsets, offset + 2 * size, count)
                if state.weight.size:
                    cell += load(cells, here, count)
                third = load(gates, at + 2 * size, count) + first * cell
            store(cells, here, cell, count)
            store(gates, at, first, count)
            store(gates, at + size, second, count)
            store(gates, at + 2 * size, third, count)
    last = (layer.gates - 1) * size
    for row in range(row0, row0 + rows):
        before = layer.previous[row] * size
        for column in range(column0, column1, lanes(gates)):
            at, here, count = row * layer.gates * size + last + column, row * size + column, column1 - column
            offset = row * state.offset_step + last + column
            if layer.cell == LSTM:
                gate = sigmoid(_summed(state, at, offset, count))
                result = gate * tanh(load(cells, here, count))
            elif layer.cell == GRU:
                gate, update = tanh(load(gates, at, count)), load(gates, at - size, count)
                result = gate + update * (load(state.hidden, before + column, count) - gate)
            else:
                gate = _summed(state, at, offset, count)
                result = gate = tanh(gate) if layer.cell == TANH else maximum(gate, 0)
            store(gates, at, gate, count)
            store(state.unprojected, here, result, count)


@helper
def _advance(stage: int, shard: int, state: Forward) -> None:
    layer, width = state.layer, panel_width(state.gates)
    step, projecting = stage >> layer.projects, stage & layer.projects
    row0, rows = own_rows(layer, step, shard)
    if projecting:
        weight, packed, gates = state.projection, state.packed_projection, 1
        columns, depth = layer.output_size, layer.size
    else:
        weight, packed, gates = state.weight, state.packed_weight, layer.gates if state.weight.size else 0
        columns, depth = layer.size, layer.output_size
    start, stop, panel = own_columns(layer, packed, columns, shard)
    previous = state.previous_hidden[row0:]
    for column in range(start, stop, width):
        count = min(width, stop - column)
        for gate in range(gates):
            at = (panel * gates + gate) * depth * width
            if step == 0:
                source = (gate * columns + column) * depth
                pack_panels(layer.engine, weight, source, 1, depth, packed, at, depth, count)
            size, right = (rows, count, depth), (packed, at, layer.by_width)
            if projecting:
                left = (state.unprojected, row0 * depth, depth, layer.by_one)
                multiply_panel(
                    layer.engine, size, left, right, (state.hidden, row0 * columns + column, columns)
                )
                continue
            out = addend = (state.gates, (row0 * gates + gate) * columns + column, gates * columns)
            if layer.cell == GRU and gate == 2:
                out, addend = (state.cells, row0 * columns + column, columns), (state.cells, ABSENT, 0)
            multiply_panel(layer.engine, size, (state.hidden, 0, previous, layer.by_one), right, out, addend)
        if not projecting:
            _apply_cell(state, row0, rows, column, column + count)
        panel += 1


advance = time_loop(_advance)
