"""Stacking recurrent layers and directions, over padded, unbatched or packed input."""

from collections.abc import Sequence, Sized
from numbers import Real
from typing import Any

from specnn_runtime._nn.sequences import PackedSequence
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.dropout import dropout
from specnn_runtime._operators.recurrence import recurrence
from specnn_runtime._tensor import Tensor, as_operand, dispatch
from specnn_runtime._tensor.functions.joining import cat, stack

# weight_ih, weight_hh, bias_ih, bias_hh and weight_hr.
Weights = Sequence[Tensor | None]


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _given_states(name: str, mode: str, hx: Any) -> list[Tensor]:
    """Return the hidden state and an LSTM's cell state, or nothing."""
    if hx is None:
        return []
    if mode == "LSTM" and not isinstance(hx, Sized):
        raise TypeError(f"{name}: expected hx to be a hidden state and a cell state, got {type_name(hx)}")
    if mode == "LSTM" and len(hx) != 2:
        raise RuntimeError(f"{name}: expected hx to be a hidden state and a cell state, got {len(hx)} items")
    return [as_operand(state, f"{name}: hx") for state in (hx if mode == "LSTM" else [hx])]


def _as_hx(states: Sequence[Tensor]) -> Any:
    return states[0] if len(states) == 1 else tuple(states)


def run_cell(name: str, mode: str, input: Tensor, hx: Any, weights: Weights) -> Any:
    """Take one time step, and return the new `hx`."""
    states = _given_states(name, mode, hx)
    for label, tensor in [("input", input), *[("hx", state) for state in states]]:
        if tensor.ndim not in (1, 2):
            raise ValueError(f"{name}: expected {label} of 1 or 2 axes, got shape {list(tensor.shape)}")
    batched = input.ndim == 2
    if not batched:
        input, states = input.unsqueeze(0), [state.unsqueeze(0) for state in states]
    initial = [*states, None, None][:2]
    _, *finals = dispatch(
        recurrence, input, None, *initial, *weights, None, name=name, mode=mode, reverse=False
    )
    return _as_hx([state if batched else state.squeeze(0) for state in finals if state is not None])


def run_layers(
    name: str,
    mode: str,
    input: Any,
    hx: Any,
    weights: Sequence[Weights],
    *,
    bidirectional: bool,
    batch_first: bool,
    dropout_p: float,
) -> tuple[Any, Any]:
    """Return the last layer's output, in the form of the input, and the final `hx`."""
    packed = input if isinstance(input, PackedSequence) else None
    data = as_operand(input if packed is None else packed.data, f"{name}: input")
    if packed is None and data.ndim not in (2, 3):
        raise ValueError(f"{name}: expected an input of 2 or 3 axes, got shape {list(data.shape)}")
    if weights[0][0] is not None and data.dtype != weights[0][0].dtype:
        raise ValueError(f"{name}: expected an input of the weights' {weights[0][0].dtype}, got {data.dtype}")
    unbatched, turned = packed is None and data.ndim == 2, packed is None and data.ndim == 3 and batch_first
    states = _given_states(name, mode, hx)
    for state in states:
        if state.ndim != 3 - unbatched or len(state) != len(weights):
            expected = f"({len(weights)}, size)" if unbatched else f"({len(weights)}, batch, size)"
            raise RuntimeError(f"{name}: expected hx of shape {expected}, got {tuple(state.shape)}")

    if unbatched:
        data, states = data.unsqueeze(1), [state.unsqueeze(1) for state in states]
    elif turned:
        data = data.transpose(0, 1)
    elif packed is not None and packed.sorted_indices is not None:
        states = [_reordered(name, state, packed.sorted_indices) for state in states]
    batch_sizes = None if packed is None else packed.batch_sizes
    data, finals = _run_stack(
        name, mode, data, batch_sizes, states, weights, 1 + bool(bidirectional), dropout_p
    )

    if packed is not None:
        if packed.unsorted_indices is not None:
            finals = [_reordered(name, state, packed.unsorted_indices) for state in finals]
        return packed._replace(data=data), _as_hx(finals)
    if unbatched:
        return data.squeeze(1), _as_hx([state.squeeze(1) for state in finals])
    return data.transpose(0, 1) if turned else data, _as_hx(finals)


def _reordered(name: str, state: Tensor, order: Tensor) -> Tensor:
    if state.size(1) != len(order):
        raise RuntimeError(f"{name}: expected hx for a batch of {len(order)}, got shape {tuple(state.shape)}")
    return state.index_select(1, order)


def _run_stack(
    name: str,
    mode: str,
    data: Tensor,
    batch_sizes: Tensor | None,
    states: list[Tensor],
    weights: Sequence[Weights],
    directions: int,
    dropout_p: float,
) -> tuple[Tensor, list[Tensor]]:
    results = []
    for first in range(0, len(weights), directions):
        if first and dropout_p:
            data = dispatch(dropout, data, p=dropout_p)
        for index in range(first, first + directions):
            initial = [*[state[index] for state in states], None, None][:2]
            inputs = (data, batch_sizes, *initial, *weights[index])
            results.append(dispatch(recurrence, *inputs, name=name, mode=mode, reverse=index > first))
        data = results[-1][0] if directions == 1 else cat([results[-2][0], results[-1][0]], -1)
    return data, [
        stack([result[part] for result in results]) for part in range(1, 3 if mode == "LSTM" else 2)
    ]
