"""Weights in 8 or 16 bits: making them, reading them back, and the operators that take them as a setting."""

import math
from typing import Any

import numpy as np

from specnn_runtime._kernels.half import half_bits, is_readable
from specnn_runtime._kernels.matrix.compact.product import compact_launch, left_pitch, rounding_launch
from specnn_runtime._kernels.matrix.compact.quantizing import in_int8
from specnn_runtime._kernels.matrix.compact.rows import rows_launch
from specnn_runtime._kernels.matrix.compact.storage import WIDTH, CompactMatrix, from_rows, panel_bytes
from specnn_runtime._kernels.matrix.epilogue import no_epilogue
from specnn_runtime._kernels.matrix.multiply import blocks_of
from specnn_runtime._native import Array, dense, empty
from specnn_runtime._native.locks import import_late
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.embedding import checked_picks
from specnn_runtime._operators.kinds import FLOAT32
from specnn_runtime._operators.large.copying import contiguous, converted

# Where a matrix's largest magnitude must lie for the format to keep its precision.
FORMATS = {"int8": (1e-25, 1e30), "bfloat16": (1e-25, 1e38), "float16": (2.0**-10, 65504.0)}
# Those of a float32 that are 0 if a format can hold it.
_UNUSED_BITS = {"bfloat16": 0xFFFF, "float16": 0x1FFF}


def compacted(weights: Array, format: str) -> CompactMatrix | None:
    """Round a matrix with a row for each filter, unless the format cannot hold it or would take more room."""
    filters, depth = weights.shape
    if not weights.size or blocks_of(filters, WIDTH) * panel_bytes(format, depth) >= 4 * weights.size:
        return None
    with np.errstate(over="ignore"):
        weights = dense(converted(contiguous(weights), FLOAT32))
    least, most = FORMATS[format]
    if not least <= np.maximum(weights.max(), -weights.min()) <= most:
        return None
    if format == "int8":
        return in_int8(weights)
    return from_rows(format, (filters, depth), half_bits(converted(weights, _dtype(format))))


def exactly(weights: Array, format: str) -> CompactMatrix | None:
    """Lay out a matrix in a 16-bit format, unless that would change a value."""
    # Nearly all that do not fit show it in any one row.
    if (
        weights.dtype.name != format
        and (weights[len(weights) // 2].view(np.uint32) & _UNUSED_BITS[format]).any()
    ):
        return None
    if not is_readable(dtype := _dtype(format)):
        return None
    with np.errstate(over="ignore"):
        halves = dense(converted(contiguous(weights), dtype))
    if weights.dtype != dtype and not np.array_equal(converted(halves, FLOAT32), weights):
        return None
    return from_rows(format, (len(weights), weights.shape[1]), half_bits(halves))


def _dtype(format: str) -> np.dtype[Any]:
    return np.dtype(import_late("ml_dtypes").bfloat16 if format == "bfloat16" else format)


def expanded(matrix: CompactMatrix) -> Array:
    """Return the values in float32."""
    out: Array = embedding.forward(np.arange(matrix.shape[0]), table=matrix)
    return out


@operator()
def linear(input: Array, bias: Array | None, *, weight: CompactMatrix) -> Array:
    """The caller has checked that the arrays are float32, and fit the weight."""
    (filters, depth), left = weight.shape, dense(input).reshape(-1)
    out, epilogue = empty((*input.shape[:-1], filters), FLOAT32), no_epilogue(FLOAT32)
    if out.size:
        if weight.format == "int8":
            source, left = left, empty((math.prod(input.shape[:-1]) * left_pitch("int8", depth),), FLOAT32)
            rounding_launch(source, left, depth)()
        compact_launch(left, [weight], left[:0] if bias is None else dense(bias), out.reshape(-1), epilogue)()
    return out


@operator()
def embedding(input: Array, *, table: CompactMatrix) -> Array:
    picks = checked_picks("embedding", input, table.shape)
    out = allocate("embedding", (*input.shape, table.shape[1]), FLOAT32)
    rows_launch(table, picks, out.reshape(-1), np.zeros(1, np.int64))()
    return out
