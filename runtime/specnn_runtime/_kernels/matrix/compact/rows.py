"""Reading a compact matrix's rows as float32, which is what an embedding does."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numba.core import types

from specnn_runtime._kernels.half import load_widened
from specnn_runtime._kernels.matrix.compact.storage import (
    BLOCK,
    ELEMENTS,
    LANES,
    WIDTH,
    CompactMatrix,
    flipped_bits,
    header_bytes,
    panel_bytes,
)
from specnn_runtime._native import Array, kernel
from specnn_runtime._native.replay import Launch
from specnn_runtime._native.vector import convert, scratch, store
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import Argument, primitive
from specnn_runtime._native.vector.types import VectorType

_BYTES = VectorType(types.int8, LANES)


class Table(NamedTuple):
    rows: int
    depth: int
    panel_bytes: int
    header_bytes: int
    flipped_bits: int


@primitive(lambda array, at: _BYTES)
def _load_bytes(array: Argument, at: Argument) -> Lanes:
    return replace(array.memory, vector=_BYTES).load(at.integer)


@kernel
def _take_int8(
    start: int, stop: int, panels: Array, picks: Array, out: Array, t: Table, doubt: Array
) -> None:
    quads, scales = panels.view(np.int32), panels.view(np.float32)
    gathered = scratch(quads, -(-t.depth // BLOCK) * BLOCK // 4)
    numbers = gathered.view(np.int8)
    for item in range(start, stop):
        if not 0 <= picks[item] < t.rows:
            doubt[0] = 1
            continue
        panel, column = picks[item] // WIDTH * t.panel_bytes, picks[item] % WIDTH
        source = quads[(panel + t.header_bytes) // 4 + column :]
        for quad in range(gathered.size):
            gathered[quad] = source[quad * WIDTH]
        for k in range(0, t.depth, LANES):
            multiplier = panels[panel + (4 + k // BLOCK) * WIDTH + column]
            weights = convert(_load_bytes(numbers, k) ^ t.flipped_bits, out) * multiplier
            store(out, item * t.depth + k, weights * scales[panel // 4 + column], t.depth - k)


@kernel
def _take_halves(
    start: int, stop: int, panels: Array, picks: Array, out: Array, t: Table, doubt: Array
) -> None:
    gathered = scratch(panels, t.depth)
    for item in range(start, stop):
        if not 0 <= picks[item] < t.rows:
            doubt[0] = 1
            continue
        source = panels[picks[item] // WIDTH * WIDTH * t.depth + picks[item] % WIDTH :]
        for k in range(t.depth):
            gathered[k] = source[k * WIDTH]
        for k in range(0, t.depth, LANES):
            store(out, item * t.depth + k, load_widened(gathered, k, t.depth - k), t.depth - k)


def rows_launch(matrix: CompactMatrix, picks: Array, out: Array, doubt: Array) -> Launch:
    """Fill flat `out` with the rows that `picks` names. One that does not exist sets `doubt[0]`."""
    format, (rows, depth) = matrix.format, matrix.shape
    table = Table(rows, depth, panel_bytes(format, depth), header_bytes(format, depth), flipped_bits())
    body, panels = (
        (_take_int8, matrix.panels)
        if format == "int8"
        else (_take_halves, matrix.panels.view(ELEMENTS[format]))
    )
    return Launch(body, picks.size, panels, picks, out, table, doubt, work=2 * out.size)
