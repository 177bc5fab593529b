"""Where a plan's values lie, for those who bind its steps."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from specnn_runtime._freeze.values import Value
from specnn_runtime._kernels.layouts import memory_of, span_of
from specnn_runtime._native import Array
from specnn_runtime._native.replay import Launch


class Memory(NamedTuple):
    """Where a plan's values lie."""

    locate: Callable[[Value | None], Any]
    # A kernel sets `doubt[0]` when only the model itself can give the call's true result, or its error.
    doubt: Array

    def flat(self, value: Value | None) -> Any:
        """Return all that a value with forward strides spans, as a kernel takes it."""
        if value is None:
            return None
        itemsize = value.dtype.itemsize
        span = span_of(value.shape, tuple([step // itemsize for step in value.steps]))
        return memory_of(self.locate(value._replace(shape=(span,), strides=(itemsize,))), span)


Launches: TypeAlias = Sequence[Launch] | None
