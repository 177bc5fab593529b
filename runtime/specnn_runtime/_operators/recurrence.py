"""One direction of one layer of an RNN, LSTM or GRU. A cell is such a layer with one time step."""

import numpy as np

from specnn_runtime._kernels.matrix.multiply import multiply
from specnn_runtime._kernels.recurrence.layout import GATES, GRU, LSTM, RELU, TANH
from specnn_runtime._kernels.recurrence.passes import (
    Schedule,
    Trace,
    Weights,
    full_schedule,
    run_backward,
    run_forward,
    schedule_of,
)
from specnn_runtime._native import Array
from specnn_runtime._operators.arguments import companion, placeholder_for
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.matmul import linear
from specnn_runtime._operators.packing import require_batch_sizes

_CELLS = {"RNN_TANH": TANH, "RNN_RELU": RELU, "LSTM": LSTM, "GRU": GRU}


def _schedule(name: str, input: Array, batch_sizes: Array | None, reverse: bool) -> Schedule:
    if batch_sizes is not None:
        if input.ndim != 2:
            raise RuntimeError(f"{name}: expected packed data of 2 axes, got {input.shape}")
        require_batch_sizes(name, batch_sizes, len(input))
        return schedule_of(batch_sizes, reverse)
    if input.ndim not in (2, 3) or (input.ndim == 3 and len(input) == 0):
        raise RuntimeError(f"{name}: expected an input of at least one time step, got {input.shape}")
    return full_schedule(len(input) if input.ndim == 3 else 1, input.shape[-2], reverse)


def _check_weights(name: str, cell: int, input: Array, weights: Weights) -> tuple[int, int]:
    """Return the size of a gate, and of the output."""
    placeholder, gates = placeholder_for(name, input), GATES[cell]
    if weights.hidden.ndim != 2 or len(weights.hidden) < gates or weights.input.ndim != 2:
        given = f"{weights.input.shape} and {weights.hidden.shape}"
        raise RuntimeError(f"{name}: expected matrices with rows as weight_ih and weight_hh, got {given}")
    if input.shape[-1] != weights.input.shape[1]:
        raise RuntimeError(
            f"{name}: expected an input of {weights.input.shape[1]} features, got {input.shape}"
        )
    size = len(weights.hidden) // gates
    output_size = size if weights.projection is None else max(1, weights.hidden.shape[1])
    companion(name, "weight_ih", weights.input, (gates * size, input.shape[-1]), placeholder)
    companion(name, "weight_hh", weights.hidden, (gates * size, output_size), placeholder)
    companion(name, "bias_ih", weights.input_bias, (gates * size,), placeholder)
    companion(name, "bias_hh", weights.hidden_bias, (gates * size,), placeholder)
    companion(name, "weight_hr", weights.projection, (output_size, size), placeholder)
    return size, output_size


@operator(
    outputs=("output", "final_hidden", "final_cell"),
    extras=("trace",),
    higher_order_saves=("batch_sizes", "hidden", "cell", "bias_ih", "bias_hh"),
)
def recurrence(
    input: Array,
    batch_sizes: Array | None,
    hidden: Array | None,
    cell: Array | None,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    weight_hr: Array | None,
    *,
    name: str,
    mode: str,
    reverse: bool,
    recording: bool,
) -> tuple[Array, Array, Array | None, Trace | None]:
    """The input is (L, N, C), the (N, C) of one step, or packed rows. An absent state is zeros."""
    kind, weights = _CELLS[mode], Weights(weight_ih, weight_hh, bias_ih, bias_hh, weight_hr)
    if kind != LSTM and (cell is not None or weight_hr is not None):
        raise RuntimeError(f"{name}: only an LSTM has a cell state or a projection")
    schedule = _schedule(name, input, batch_sizes, reverse)
    size, output_size = _check_weights(name, kind, input, weights)
    companion(
        name, "a hidden state", hidden, (len(schedule.final), output_size), placeholder_for(name, input)
    )
    companion(name, "a cell state", cell, (len(schedule.final), size), placeholder_for(name, input))
    rows = input.reshape(len(schedule.previous), input.shape[-1])
    output, *rest = run_forward(kind, schedule, rows, (hidden, cell), weights, recording)
    return output.reshape(*input.shape[:-1], output_size), *rest  # type: ignore[return-value]


@recurrence.define_backward
def _recurrence_backward(
    grad_output: Array,
    grad_final_hidden: Array,
    grad_final_cell: Array | None,
    input: Array,
    batch_sizes: Array | None,
    hidden: Array | None,
    cell: Array | None,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    weight_hr: Array | None,
    trace: Trace,
    *,
    mode: str,
    needs: tuple[bool, ...],
) -> tuple[Array | None, ...]:
    needs_input, _, needs_hidden, _, needs_ih, needs_hh, needs_bias_ih, needs_bias_hh, needs_hr = needs
    assert linear.backward is not None
    grad_hidden = grad_final_hidden.copy()
    grad_cell = np.empty(0, input.dtype) if grad_final_cell is None else grad_final_cell.copy()
    weights = Weights(weight_ih, weight_hh, None, None, weight_hr)
    gates, recurrent, projected = run_backward(
        _CELLS[mode], trace, weights, grad_output, grad_hidden, grad_cell
    )
    if needs_hidden:
        first, count = trace.schedule.steps[0]
        grad_hidden[:count] += multiply(recurrent[first : first + count], weight_hh)

    grad_input, grad_ih, grad_bias_ih = linear.backward(
        gates, input, weight_ih, needs=(needs_input, needs_ih, needs_bias_ih)
    )
    same_bias = recurrent is gates and needs_bias_ih
    _, grad_hh, grad_bias_hh = linear.backward(
        recurrent, trace.hidden_before, weight_hh, needs=(False, needs_hh, needs_bias_hh and not same_bias)
    )
    return (
        grad_input,
        None,
        grad_hidden,
        None if grad_final_cell is None else grad_cell,
        grad_ih,
        grad_hh,
        grad_bias_ih,
        grad_bias_ih.copy() if same_bias else grad_bias_hh,
        multiply(projected.reshape(-1, grad_hidden.shape[1]).T, trace.unprojected)
        if needs_hr and trace.unprojected is not None
        else None,
    )
