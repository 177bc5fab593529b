"""Emitting loops, and the integer arithmetic around them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from specnn_runtime._native.vector.emit import call
from specnn_runtime._native.vector.primitive import INT64


@contextmanager
def loop(builder: Any, start: Any, stop: Any, step: int = 1) -> Iterator[Any]:
    """`for index in range(start, stop, step)`. It is never unrolled, which would only slow compiling."""
    before = builder.block
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(INT64)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, INT64(step), flags=["nsw"]), builder.block)
    builder.branch(test).set_metadata("llvm.loop", _not_unrolled(builder.module))
    builder.position_at_end(after)


@contextmanager
def pieces(builder: Any, start: Any, stop: Any, length: int | None) -> Iterator[tuple[Any, Any]]:
    """Loop over the bounds of consecutive pieces of a range. Without a `length` there is one piece."""
    if length is None:
        yield start, stop
        return
    with loop(builder, start, stop, length) as low:
        yield low, smaller(builder, builder.add(low, INT64(length)), stop)


def smaller(builder: Any, first: Any, second: Any) -> Any:
    return call(builder, "llvm.smin", INT64, [first, second], [INT64])


def _not_unrolled(module: Any) -> Any:
    # LLVM wants a loop's properties in a node that names itself first.
    disable = module.add_metadata(["llvm.loop.unroll.disable"])
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, disable)
    return node
