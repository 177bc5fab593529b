"""How a recurrent layer's rows, columns and weights are laid out, in both directions.

Rows are the time steps one after another, each with the sequences that are still running, as in a
PackedSequence. A seat owns a run of the columns, for which it packs the weights once and keeps them in cache.
"""

from typing import NamedTuple

from specnn_runtime._kernels.matrix.engine import Engine
from specnn_runtime._kernels.matrix.panel import panel_width
from specnn_runtime._native import Array, helper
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
    seats: int
    steps: Array  # the first row and the number of rows of each time step, in the order of the forward pass
    # For each row, the row of its previous state. The initial states lie after the last time step's rows.
    previous: Array
    by_one: Array
    by_width: Array


@helper
def own_columns(like: Array, columns: int, seat: int, seats: int) -> tuple[int, int, int]:
    """Return where a seat's columns start and stop, and the number of its first panel."""
    share = -(-columns // seats & -lanes(like))
    return seat * share, min(columns, (seat + 1) * share), seat * -(-share // panel_width(like))
