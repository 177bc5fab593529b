"""The definition of one direction of one recurrent layer."""

from specnn_runtime._operators.matmul import linear
from specnn_runtime._operators.recurrence import recurrence
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.joining import cat
from specnn_runtime._tensor.tensor import Tensor


def _advance(
    mode: str, given: Tensor, recurrent: Tensor, hidden: Tensor, cell: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the next states, from the gates' terms in the input and in the hidden state."""
    if mode == "LSTM":
        write, keep, candidate, show = (given + recurrent).chunk(4, 1)
        cell = keep.sigmoid() * cell + write.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell
    if mode == "GRU":
        reset, update, _ = (given + recurrent).sigmoid().chunk(3, 1)
        candidate = (given.chunk(3, 1)[2] + reset * recurrent.chunk(3, 1)[2]).tanh()
        return candidate + update * (hidden - candidate), cell
    return (given + recurrent).tanh() if mode == "RNN_TANH" else (given + recurrent).relu(), cell


@recurrence.define_by()
def _recurrence(
    input: Tensor,
    batch_sizes: Tensor | None,
    hidden: Tensor | None,
    cell: Tensor | None,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    weight_hr: Tensor | None,
    *,
    name: str,
    mode: str,
    reverse: bool,
) -> tuple[Tensor, Tensor, Tensor | None]:
    if batch_sizes is not None:
        steps = input.split(batch_sizes.tolist())
    else:
        steps = input.unbind(0) if input.ndim == 3 else (input,)
    if hidden is None:
        hidden = input.new_zeros(len(steps[0]), weight_hh.shape[1])
    if cell is None:
        cell = input.new_zeros(len(steps[0]), len(weight_hh) // 4)
    outputs = []
    for rows in reversed(steps) if reverse else steps:
        # Packed sequences that have ended, or have not begun, keep their states.
        running = len(rows)
        given = dispatch(linear, rows, weight_ih, bias_ih)
        recurrent = dispatch(linear, hidden[:running], weight_hh, bias_hh)
        output, next_cell = _advance(mode, given, recurrent, hidden[:running], cell[:running])
        if weight_hr is not None:
            output = output @ weight_hr.mT
        hidden, cell = cat([output, hidden[running:]]), cat([next_cell, cell[running:]])
        outputs.append(output)
    output = cat(outputs[::-1] if reverse else outputs).reshape(*input.shape[:-1], hidden.shape[1])
    return output, hidden, cell if mode == "LSTM" else None
