"""Moving vectors to and from contiguous arrays of any rank. Indices are flat, and never wrap around."""

from typing import Any

from numba.core import types
from numba.np.arrayobj import populate_array

from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Argument, like_first, no_result, primitive
from specnn_runtime._native.vector.types import vector_like


@primitive(like_first)
def load(
    array: Argument, index: Argument, count: Argument | None = None, fill: Argument | None = None
) -> Lanes:
    """Load a vector. With `count`, only that many lanes are read and the rest hold `fill`, or zero."""
    memory = array.memory
    if count is None:
        return memory.load(index.integer)
    return memory.load_first(index.integer, count.integer, fill.lanes_of(memory.vector) if fill else None)


@primitive(no_result)
def store(array: Argument, index: Argument, vector: Argument, count: Argument | None = None) -> None:
    """Store a vector, or its first `count` lanes, converted to the array's dtype."""
    if count is None:
        array.memory.store(index.integer, vector.lanes)
    else:
        array.memory.store_first(index.integer, vector.lanes, count.integer)


@primitive(lambda array, index, mask, *fill: mask.of(array.dtype))
def load_where(array: Argument, index: Argument, mask: Argument, fill: Argument | None = None) -> Lanes:
    """Load the lanes under `mask`; the others may lie outside the array, and hold `fill`, or zero."""
    filler = fill.lanes_of(mask.type.of(array.type.dtype)) if fill else None
    return array.memory.load(index.integer, mask.lanes, filler)


@primitive(no_result)
def store_where(array: Argument, index: Argument, vector: Argument, mask: Argument) -> None:
    """Store the lanes under `mask`."""
    array.memory.store(index.integer, vector.lanes, mask.lanes)


@primitive(like_first)
def broadcast(array: Argument, index: Argument) -> Lanes:
    """Load one element into every lane."""
    memory = array.memory
    return Lanes(array.builder, memory.vector, None).filled(memory.element(index.integer))


@primitive(lambda array, index, offsets, mask: offsets.of(array.dtype))
def gather(array: Argument, index: Argument, offsets: Argument, mask: Argument) -> Lanes:
    """Load `array[index + offsets]` under `mask`, and zero elsewhere."""
    return array.memory.gather(index.integer, offsets.lanes, mask.lanes)


@primitive(no_result)
def scatter(array: Argument, index: Argument, offsets: Argument, vector: Argument, mask: Argument) -> None:
    """Store to `array[index + offsets]` under `mask`. Of equal offsets, the last lane wins."""
    array.memory.scatter(index.integer, offsets.lanes, vector.lanes, mask.lanes)


@primitive(no_result)
def prefetch(array: Argument, index: Argument) -> None:
    """Start fetching the cache line at `index`, which may lie outside the array."""
    array.memory.prefetch(index.integer)


@primitive(lambda like, count: types.Array(vector_like(like).dtype, 1, "C"))
def scratch(like: Argument, count: Argument) -> Any:
    """Allocate `count` uninitialised elements of `like`'s dtype, starting on a cache line."""
    context, builder, dtype = like.context, like.builder, vector_like(like.type).dtype
    itemsize = INT64(dtype.bitwidth // 8)
    block = context.nrt.meminfo_alloc_aligned(builder, builder.mul(count.integer, itemsize), 64)
    array = context.make_array(types.Array(dtype, 1, "C"))(context, builder)
    data = builder.bitcast(context.nrt.meminfo_data(builder, block), array.data.type)
    populate_array(
        array, data=data, shape=[count.integer], strides=[itemsize], itemsize=itemsize, meminfo=block
    )
    return array._getvalue()
