"""Fetching the next block of an operand, a few cache lines at a time, while the tile works on this one.

Packing a block that is not in cache leaves the multipliers idle, and so does a burst of prefetches.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from specnn_runtime._kernels.streams import STREAMS_NEED_HINTS
from specnn_runtime._native import Array, helper
from specnn_runtime._native.vector import lanes, scratch
from specnn_runtime._native.vector.emit import call
from specnn_runtime._native.vector.primitive import INT32, INT64, Argument, primitive

# The tile fetches once for this many steps down the depth.
STEPS_PER_FETCH = 16
# A lookahead is an int64 array of these, in bytes. _PAIRS, the pairs of lines in a fetch, is 0 when idle.
_PAIRS, _ROW, _DONE, _RUN, _STEP, _ROWS_LEFT = range(6)
_LINE = 64
_MULTIPLY_ADDS_PER_FETCH = 24 * STEPS_PER_FETCH
# More lines in flight than this take the buffers that the tile's own loads need; Zen 4 has more.
_MOST_PAIRS = 4 if STREAMS_NEED_HINTS else 12


@primitive(lambda array, index: types.int64)
def _address(array: Argument, index: Argument) -> Any:
    return array.builder.ptrtoint(array.builder.gep(array.memory.data, [index.integer]), INT64)


@helper
def new_lookahead() -> Array:
    lookahead = scratch(0, _ROWS_LEFT + 1)
    lookahead[_PAIRS] = 0
    return lookahead


@helper
def look_ahead(
    lookahead: Array, array: Array, at: int, step: int, rows: int, run: int, multiply_adds: int
) -> None:
    """Have `rows` runs of `run` elements fetched over the course of the next `multiply_adds` scalar ones."""
    pairs = rows * (run * array.itemsize // (2 * _LINE) + 1)
    fetches = multiply_adds // (lanes(array) * _MULTIPLY_ADDS_PER_FETCH) + 1
    lookahead[_PAIRS] = min(pairs // fetches + 1, _MOST_PAIRS) if rows > 0 and run > 0 else 0
    lookahead[_ROW], lookahead[_DONE], lookahead[_ROWS_LEFT] = _address(array, at), 0, rows
    lookahead[_RUN], lookahead[_STEP] = run * array.itemsize, step * array.itemsize


def emit_fetch(builder: Any, address: Any) -> None:
    """Emit one fetch of the lookahead at `address`."""
    state = builder.inttoptr(address, INT64.as_pointer())
    pairs, row, done, run, step, rows_left = (
        builder.gep(state, [INT64(slot)]) for slot in range(_ROWS_LEFT + 1)
    )
    with cgutils.for_range(builder, builder.load(pairs)):
        for _ in range(2):
            line = builder.inttoptr(builder.add(builder.load(row), builder.load(done)), cgutils.voidptr_t)
            call(builder, "llvm.prefetch", ir.VoidType(), [line, INT32(0), INT32(2), INT32(1)], [line.type])
            builder.store(builder.add(builder.load(done), INT64(_LINE)), done)
        with builder.if_then(builder.icmp_signed(">=", builder.load(done), builder.load(run))):
            builder.store(INT64(0), done)
            builder.store(builder.add(builder.load(row), builder.load(step)), row)
            builder.store(builder.sub(builder.load(rows_left), INT64(1)), rows_left)
            is_finished = builder.icmp_signed("<=", builder.load(rows_left), INT64(0))
            builder.store(builder.select(is_finished, INT64(0), builder.load(pairs)), pairs)
        latch = builder.basic_block
    keep_rolled(latch)


def keep_rolled(latch: Any) -> None:
    """Unrolling the loop that this block closes would gain nothing and multiply the time to compile."""
    module = latch.module
    identity = ir.MDValue(module, [], name=str(len(module.metadata)))
    identity.operands = (identity, module.add_metadata(["llvm.loop.unroll.disable"]))
    latch.terminator.set_metadata("llvm.loop", identity)
