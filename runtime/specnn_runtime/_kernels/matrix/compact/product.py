"""`source @ weights.T` for compact weights: the choice of a tile and of a kernel."""

from collections.abc import Sequence

from specnn_runtime._kernels.matrix.compact.instructions import best_instruction
from specnn_runtime._kernels.matrix.compact.integer_tiles import (
    ByteTile,
    NeonTile,
    VnniTile,
    WidenedTile,
    WordTile,
)
from specnn_runtime._kernels.matrix.compact.quantizing import round_to_bytes, round_to_words, row_pitch
from specnn_runtime._kernels.matrix.compact.storage import CompactMatrix, header_bytes, panel_bytes
from specnn_runtime._kernels.matrix.compact.streaming import FEW_ROWS, Operands, arrays_of, streaming_launch
from specnn_runtime._kernels.matrix.compact.sweeping import sweeping_launch
from specnn_runtime._kernels.matrix.compact.tile import BFloat16Tile, Float16Tile, FloatTile, Tile
from specnn_runtime._kernels.matrix.epilogue import Epilogue
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._native import Array
from specnn_runtime._native.replay import Launch

# By the format, or for int8 by the processor's best instruction.
_TILES: dict[str, type[Tile]] = {
    "bfloat16": BFloat16Tile,
    "float16": Float16Tile,
    "pmaddwd": WordTile,
    "vpdpbusd": VnniTile,
    "sdot": NeonTile,
    "": ByteTile,
}
# For many rows, weights are widened once, and not by each tile on the ports that it multiplies on.
_WIDE_TILES: dict[type, type] = {WordTile: WidenedTile, BFloat16Tile: FloatTile, Float16Tile: FloatTile}


def _tile(format: str) -> type[Tile]:
    return _TILES[best_instruction() if format == "int8" else format]


def left_pitch(format: str, depth: int) -> int:
    """The float32 elements that a row of the left operand takes, once it is as the tile reads it."""
    return row_pitch(depth, _tile(format) is WordTile) if format == "int8" else depth


def integer_tolerance() -> float:
    """How far apart two runs of a deep model with int8 weights may end, as a share of the largest result.

    The least difference can round a left operand the other way, so they drift apart by that rounding's error.
    """
    return 0.02 if _tile("int8") is WordTile else 0.15


def rounding_launch(source: Array, out: Array, depth: int) -> Launch:
    """Round flat rows of float32 for a product with int8 weights."""
    body, pitch = round_to_words if _tile("int8") is WordTile else round_to_bytes, left_pitch("int8", depth)
    return Launch(body, source.size // depth, source, out, depth, pitch, work=2 * source.size)


def compact_launch(
    left: Array, matrices: Sequence[CompactMatrix], bias: Array, out: Array, epilogue: Epilogue
) -> Launch:
    """Multiply flat rows, rounded if the weights are int8, by up to `MOST_PARTS` matrices of one format."""
    format, depth = matrices[0].format, matrices[0].shape[1]
    tile, widths = _tile(format), tuple([matrix.shape[0] for matrix in matrices])
    layout = left_pitch(format, depth), panel_bytes(format, depth), header_bytes(format, depth)
    p = Operands(out.size // sum(widths), sum(widths), depth, *layout)
    arrays = arrays_of(left, [matrix.panels for matrix in matrices], bias, out)
    # Storing widened halves takes more rows to repay.
    if p.rows <= FEW_ROWS * (1 if format == "int8" else 3):
        return streaming_launch(tile, arrays, widths, p, depth, epilogue)
    return sweeping_launch(tile, _WIDE_TILES.get(tile), arrays, widths, p, epilogue)


def compact_method(matrices: Sequence[CompactMatrix]) -> Method:
    """Return a method that has its weights already, and so ignores those that it is given."""

    def launches(
        left: Array, _: Array, bias: Array, out: Array, epilogue: Epilogue, __: Array
    ) -> list[Launch]:
        return [compact_launch(left, matrices, bias, out, epilogue)]

    return Method(matrices[0].format, launches)
