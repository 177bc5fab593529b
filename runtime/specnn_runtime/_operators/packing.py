"""Moving rows between a padded batch and packed data. No place repeats, so backward adds nothing up."""

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import operator


def require_batch_sizes(name: str, batch_sizes: Array, rows: int) -> None:
    if (
        batch_sizes.dtype != np.int64
        or batch_sizes.ndim != 1
        or batch_sizes.size == 0
        or not 0 < batch_sizes[-1] <= batch_sizes[0] <= rows
        or (batch_sizes[1:] > batch_sizes[:-1]).any()
        or batch_sizes.sum() != rows
    ):
        raise RuntimeError(
            f"{name}: expected batch_sizes to be positive int64 values that never increase and add up to "
            f"the {rows} rows of data, got {batch_sizes}"
        )


@operator(strided=True, linear=True)
def pack_rows(padded: Array, *, places: tuple[Array, Array]) -> Array:
    """`places` are indices into the first two axes."""
    return np.ascontiguousarray(padded[places])


@pack_rows.define_backward
def _pack_rows_backward(grad: Array, *, places: tuple[Array, Array], shapes: tuple[tuple[int, ...]]) -> Array:
    padded: Array = pad_rows.forward(grad, places=places, size=shapes[0][:2], padding=0)
    return padded


@operator(strided=True, linear={"padding": 0})
def pad_rows(rows: Array, *, places: tuple[Array, Array], size: tuple[int, int], padding: float) -> Array:
    padded = np.full((*size, *rows.shape[1:]), padding, rows.dtype)
    padded[places] = rows
    return padded


@pad_rows.define_backward
def _pad_rows_backward(grad: Array, *, places: tuple[Array, Array]) -> Array:
    rows: Array = grad[places]
    return rows
