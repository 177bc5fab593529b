"""The backward time loop, which finds the gates' gradients. The weights' are large products afterwards."""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import pack_panels
from specnn_runtime._kernels.matrix.panel import multiply_panel, panel_width
from specnn_runtime._kernels.recurrence.layout import GRU, LSTM, TANH, Layer, own_columns, own_rows, time_loop
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, load, prefetch, splat, store, tanh, where


class Backward(NamedTuple):
    layer: Layer
    weight: Array
    projection: Array
    packed_weight: Array
    packed_projection: Array
    gates: Array
    cells: Array
    hidden_before: Array  # for each row
    grad_output: Array
    # These three have a row for each sequence, and carry gradients from step to step.
    grad_hidden: Array
    grad_unprojected: Array  # `grad_hidden` itself if the layer does not project
    grad_cell: Array
    grad_projected: Array  # for each row, the sum of `grad_output` and `grad_hidden`
    grad_gates: Array
    grad_recurrent: Array  # of the products with the hidden state: `grad_gates` itself, but for a GRU


@helper
def _differentiate_cell(
    state: Backward, member: int, row0: int, rows: int, column0: int, column1: int
) -> None:
    layer, gates, out, size = state.layer, state.gates, state.grad_gates, state.layer.size
    for row in range(row0, row0 + rows):
        before = layer.previous[row] * size
        for column in range(column0, column1, lanes(gates)):
            at, here, count = row * layer.gates * size + column, row * size + column, column1 - column
            carried = here + (member - row0) * size
            for gate in range(layer.gates):
                # The next row's runs are too short and too many for the processor's own prefetcher.
                prefetch(gates, at + (gate + layer.gates) * size)
                prefetch(out, at + (gate + layer.gates) * size)
            grad, passed = load(state.grad_unprojected, carried, count), splat(gates, 0)
            if not layer.projects:
                grad += load(state.grad_output, here, count)
            first = load(gates, at, count)
            if layer.cell == LSTM:
                forget, candidate = load(gates, at + size, count), load(gates, at + 2 * size, count)
                shown, squashed = load(gates, at + 3 * size, count), tanh(load(state.cells, here, count))
                store(out, at + 3 * size, grad * squashed * shown * (1 - shown), count)
                grad = load(state.grad_cell, carried, count) + grad * shown * (1 - squashed * squashed)
                store(state.grad_cell, carried, grad * forget, count)
                store(out, at + 2 * size, grad * first * (1 - candidate * candidate), count)
                store(
                    out,
                    at + size,
                    grad * forget * (1 - forget) * load(state.cells, before + column, count),
                    count,
                )
                grad = grad * candidate * first * (1 - first)
            elif layer.cell == GRU:
                update, candidate = load(gates, at + size, count), load(gates, at + 2 * size, count)
                passed = grad * update
                grad_update = passed * (1 - update) * (load(state.hidden_before, here, count) - candidate)
                grad_candidate = grad * (1 - update) * (1 - candidate * candidate)
                grad = grad_candidate * first * (1 - first) * load(state.cells, here, count)
                store(out, at + size, grad_update, count)
                store(out, at + 2 * size, grad_candidate, count)
                store(state.grad_recurrent, at, grad, count)
                store(state.grad_recurrent, at + size, grad_update, count)
                store(state.grad_recurrent, at + 2 * size, grad_candidate * first, count)
            else:
                grad = grad * (1 - first * first) if layer.cell == TANH else where(first <= 0, 0, grad)
            store(out, at, grad, count)
            store(state.grad_unprojected, carried, passed, count)


@helper
def _collect_projected(
    state: Backward, member: int, row0: int, rows: int, column0: int, column1: int
) -> None:
    size = state.layer.output_size
    for row in range(member, member + rows):
        for at in range(row * size + column0, row * size + column1, lanes(state.gates)):
            here, count = (row0 - member) * size + at, row * size + column1 - at
            total = load(state.grad_hidden, at, count) + load(state.grad_output, here, count)
            store(state.grad_projected, here, total, count)
            store(state.grad_hidden, at, splat(total, 0), count)


@helper
def _retreat(stage: int, shard: int, state: Backward) -> None:
    """Add the following step's share to the hidden state's gradient, then differentiate this step.

    If the layer projects its output, a second stage goes back through the projection first.
    """
    layer, width = state.layer, panel_width(state.gates)
    turn, projecting = stage >> layer.projects, stage & layer.projects
    step, member = len(layer.steps) - 1 - turn, layer.members[shard, 0]
    if projecting:
        weight, packed = state.projection, state.packed_projection
        left, out = state.grad_projected, state.grad_unprojected
        columns, depth, source, uses = layer.size, layer.output_size, step, turn + 1
    else:
        weight, packed, left, out = state.weight, state.packed_weight, state.grad_recurrent, state.grad_hidden
        columns, depth, source, uses = layer.output_size, layer.gates * layer.size, step + 1, turn
    start, stop, panel = own_columns(layer, packed, columns, shard)
    for column in range(start, stop, width):
        count, at = min(width, stop - column), panel * depth * width
        if uses == 1:
            pack_panels(layer.engine, weight, column, columns, 1, packed, at, depth, count)
        if uses:
            row0, rows = own_rows(layer, source, shard)
            carried = (out, member * columns + column, columns)
            multiply_panel(
                layer.engine,
                (rows, count, depth),
                (left, row0 * depth, depth, layer.by_one),
                (packed, at, layer.by_width),
                carried,
                carried,
            )
        panel += 1
    row0, rows = own_rows(layer, step, shard)
    if projecting == layer.projects:
        _differentiate_cell(state, member, row0, rows, start, stop)
    else:
        _collect_projected(state, member, row0, rows, start, stop)


retreat = time_loop(_retreat)
