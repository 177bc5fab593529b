"""The passes of batch normalisation for checked (batch, channel, length) arrays whose runs are short."""

import numpy as np

from specnn_runtime._kernels import batch_norm_columns as kernels
from specnn_runtime._native import Array, empty, launch

# Runs shorter than this are put side by side, unless the batch is too small to pay for setting that up.
_SHORT_RUN = 32
_FEW_SAMPLES = 4
# Blocks of rows do not depend on the number of threads, so neither do their sums.
_FEWEST_ROWS, _MOST_BLOCKS = 64, 16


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
    rows, count = x.reshape(batch, -1), batch * length
    table, centers = empty((3, channels * length), x.dtype), np.zeros(channels)
    table[0] = 0
    launch(kernels.measure_channels, 1, _summed(rows, rows, table, True), table, centers, statistics, count)
    if np.count_nonzero(centers.view(np.int64)):
        table[0].reshape(channels, length)[...] = centers[:, None]
        launch(
            kernels.measure_channels, 1, _summed(rows, rows, table, True), table, centers, statistics, count
        )
    launch(kernels.tabulate_training, 1, table, *arrays, eps, statistics, momentum, count)
    launch(kernels.map_rows, batch, rows, rows, table, out, work=x.size)


def infer(x: Array, arrays: tuple[Array, ...], out: Array, eps: float) -> None:
    rows = x.reshape(len(x), -1)
    table = empty((3, rows.shape[1]), x.dtype)
    launch(kernels.tabulate_inference, 1, table, *arrays, eps)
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
    launch(kernels.tabulate_gradient, 1, *args)
    if out.size:
        launch(kernels.map_rows, batch, rows, incoming, table, out, work=x.size)
