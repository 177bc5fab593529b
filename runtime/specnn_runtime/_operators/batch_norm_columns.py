"""The passes of batch normalisation for checked (batch, channel, length) arrays whose runs are short."""

import numpy as np

from specnn_runtime._kernels import batch_norm_columns as kernels
from specnn_runtime._native import Array, empty, launch

# Runs shorter than this are put side by side, unless the batch is too small to pay for setting that up.
_SHORT_RUN = 32
_FEW_SAMPLES = 4
# Blocks of rows do not depend on the number of threads, so neither do their sums.
_FEWEST_ROWS, _MOST_BLOCKS = 64, 16
# Less than it takes, because a table that threads share has to cross between their cores.
_WORK_PER_CHANNEL = 4


def suits(x: Array) -> bool:
    return x.size > 0 and x.shape[2] < (_SHORT_RUN if len(x) > _FEW_SAMPLES else 4)


def _summed(a: Array, b: Array, table: Array, centre_a: bool) -> Array:
    batch, width = a.shape
    block = max(_FEWEST_ROWS, -(-batch // _MOST_BLOCKS))
    sums = empty((-(-batch // block), 2, width), np.float64)
    items = len(sums) * -(-width // kernels.TILE)
    launch(kernels.sum_columns, items, a, b, table, sums, block, centre_a, work=a.size)
    return sums


def train(
    x: Array, arrays: tuple[Array, ...], out: Array, eps: float, statistics: Array, momentum: float
) -> None:
    batch, channels, length = x.shape
    rows, count, work = x.reshape(batch, -1), batch * length, _WORK_PER_CHANNEL * channels
    table, again = empty((3, channels * length), x.dtype), np.empty(channels, np.bool_)
    table[0] = 0
    for _ in range(2):
        sums = _summed(rows, rows, table, True)
        launch(kernels.measure_channels, channels, sums, table, statistics, count, again, work=work)
        if not np.count_nonzero(again):
            break
    launch(kernels.tabulate_training, channels, table, *arrays, eps, statistics, momentum, count, work=work)
    launch(kernels.map_rows, batch, rows, rows, table, out, work=x.size)


def infer(x: Array, arrays: tuple[Array, ...], out: Array, eps: float) -> None:
    rows, channels = x.reshape(len(x), -1), x.shape[1]
    table = empty((3, rows.shape[1]), x.dtype)
    launch(kernels.tabulate_inference, channels, table, *arrays, eps, work=_WORK_PER_CHANNEL * channels)
    launch(kernels.map_rows, len(x), rows, rows, table, out, work=x.size)


def backward(
    grad: Array,
    x: Array,
    weight: Array,
    statistics: Array,
    out: Array,
    sums: Array,
    eps: float,
    training: bool,
) -> None:
    batch, channels, length = x.shape
    rows, incoming = x.reshape(batch, -1), grad.reshape(batch, -1)
    table = empty((4, channels * length), x.dtype)
    table[0].reshape(channels, length)[...] = statistics[:, :1]
    args = (table, _summed(incoming, rows, table, False), x, weight, statistics, sums, eps, training)
    launch(kernels.tabulate_gradient, channels, *args, work=_WORK_PER_CHANNEL * channels)
    if out.size:
        launch(kernels.map_rows, batch, rows, incoming, table, out, work=x.size)
