"""A matrix in 8 or 16 bits, laid out as this processor's tile reads it. It has a row for each filter.

Filters go in panels of `WIDTH`, one after another, each of which a product reads from start to end:

- In 16 bits, a panel is (depth, filter).
- In int8, a weight is `scale * multiplier * integer`. Each filter has a float32 scale, and each `BLOCK` of
  its weights a multiplier of one byte. A panel has the scales, the multipliers as (block, filter), and then
  the integers as (depth / 4, filter, 4), since instructions sum four neighbouring bytes into a lane.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from specnn_runtime._kernels.matrix.compact.instructions import best_instruction
from specnn_runtime._kernels.matrix.lasting import lasting_bytes
from specnn_runtime._kernels.matrix.multiply import blocks_of
from specnn_runtime._kernels.matrix.tile import PANEL_VECTORS
from specnn_runtime._native import Array
from specnn_runtime._native.cpu import VECTOR_BYTES

LANES = VECTOR_BYTES // 4
WIDTH = PANEL_VECTORS * LANES
BLOCK = 32
LINE = 64
# What kernels see each format's numbers as.
ELEMENTS = {"int8": np.int8, "bfloat16": np.uint16, "float16": np.int16}


def flipped_bits() -> int:
    """What the integers are stored XORed with. VNNI wants one side unsigned, so there they are 128 higher."""
    return -128 if best_instruction() == "vpdpbusd" else 0


def header_bytes(format: str, depth: int) -> int:
    """The bytes in a panel before its numbers."""
    return blocks_of(WIDTH * (4 + blocks_of(depth, BLOCK)), LINE) * LINE if format == "int8" else 0


def panel_bytes(format: str, depth: int) -> int:
    numbers = blocks_of(depth, BLOCK) * BLOCK if format == "int8" else 2 * depth
    return header_bytes(format, depth) + WIDTH * numbers


@dataclass(frozen=True, eq=False, repr=False)
class CompactMatrix:
    """It never changes, so copies share it. It pickles by rows, which any processor can lay out again."""

    format: str
    shape: tuple[int, int]
    panels: Array  # flat bytes

    def filters(self, start: int, count: int) -> "CompactMatrix":
        """Return some filters, of which the first begins a panel."""
        step = panel_bytes(self.format, self.shape[1])
        panels = self.panels[start // WIDTH * step : blocks_of(start + count, WIDTH) * step]
        return replace(self, shape=(count, self.shape[1]), panels=panels)

    def __repr__(self) -> str:
        """A trace knows its settings by this."""
        return f"<{self.format} matrix {list(self.shape)} at {self.panels.ctypes.data:#x}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "CompactMatrix":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        count = blocks_of(self.shape[0], WIDTH) * WIDTH
        parts = [part.reshape(count, -1)[: self.shape[0]] for part in _parts(self)]
        if self.format == "int8":
            parts[0] = parts[0].view(np.int8) ^ np.int8(flipped_bits())
        return from_rows, (self.format, self.shape, *parts)


def _parts(matrix: CompactMatrix) -> list[Array]:
    """Return views, as (panel, filter, ...), of the numbers and of any multipliers and scales."""
    depth = matrix.shape[1]
    panels = matrix.panels.reshape(-1, panel_bytes(matrix.format, depth))
    if matrix.format == "int8":
        multipliers = panels[:, 4 * WIDTH : (4 + blocks_of(depth, BLOCK)) * WIDTH]
        numbers, scales = panels[:, header_bytes("int8", depth) :], panels[:, : 4 * WIDTH]
        parts = [numbers.view(np.int32), multipliers, scales.view(np.float32)]
    else:
        parts = [panels.view(ELEMENTS[matrix.format])]
    return [part.reshape(len(panels), -1, WIDTH).mT for part in parts]


def from_rows(format: str, shape: tuple[int, int], numbers: Array, *scaling: Array) -> CompactMatrix:
    """Lay out arrays with a row for each filter: the numbers, and for int8 the multipliers and the scales.

    Pickles hold this function's name and arguments.
    """
    whole, rest = divmod(shape[0], WIDTH)
    matrix = CompactMatrix(
        format, shape, lasting_bytes(blocks_of(shape[0], WIDTH) * panel_bytes(format, shape[1]))
    )
    if format == "int8":
        numbers = (numbers ^ np.int8(flipped_bits())).view(np.int32)
    for part, rows in zip(_parts(matrix), (numbers, *scaling), strict=True):
        part[:whole] = rows[: whole * WIDTH].reshape(part[:whole].shape)
        part[whole:, :rest] = rows[whole * WIDTH :]
    return matrix
