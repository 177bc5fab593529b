"""A trace as a graph of calls, and what a rewrite rule may ask of it."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from operator import attrgetter
from typing import Any

import numpy as np

from specnn_runtime._freeze.values import Buffer, Value, dense_strides
from specnn_runtime._kernels.layouts import Shape
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.tensor.checks import check


class Op(Enum):
    """What a call can be, besides one of dispatch's operators."""

    GIVEN = auto()  # writes the model's inputs
    RETURN = auto()  # reads what leaves the plan
    COPY = auto()  # between any two layouts of one shape and dtype
    FORMULA = auto()  # see rules/formulas.py
    PRODUCT = auto()  # see rules/products.py
    ROUND = auto()  # a product's source, to the integers that int8 weights take
    LAYER_NORM = auto()  # of the sum of its inputs
    POOLING = auto()  # with the channels last
    LINES = auto()  # see rules/lines.py
    TAKE = auto()  # see rules/indexing.py
    PUT = auto()
    CHECK_SIGNS = auto()  # that no index is negative


@dataclass(eq=False)
class Call:
    op: Operator | Op
    inputs: tuple[Any, ...]  # each a Value or None
    outputs: tuple[Any, ...]
    settings: dict[str, Any] = field(default_factory=dict)
    # The model's operations that it stands for, if that is not just `op`.
    origins: tuple[str, ...] = ()
    # Calls run in the order of these.
    position: tuple[int, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return self.origins or (self.op.name.lower(),)

    @property
    def reads(self) -> list[Buffer]:
        return [value.buffer for value in self.inputs if value and value.buffer.contents is None]

    @property
    def writes(self) -> list[Buffer]:
        written = [value.buffer for value in self.outputs if value]
        if isinstance(self.op, Operator) and self.op.mutates:
            given = zip(self.op.inputs, self.inputs, strict=False)
            written += [value.buffer for name, value in given if value and name in self.op.mutates]
        return written

    @property
    def has_effects(self) -> bool:
        """Whether it matters even if nothing reads its outputs."""
        if isinstance(self.op, Op):
            return self.op in (Op.GIVEN, Op.RETURN, Op.CHECK_SIGNS)
        return self.op is check or self.op.random or bool(self.op.mutates) or "generator" in self.settings

    def __str__(self) -> str:
        given = [str(value.unrepeated()) for value in self.inputs if value and not value.is_constant]
        results = ", ".join(str(value) for value in self.outputs if value)
        return f"{results}{' = ' * bool(results)}{' + '.join(self.names)}({', '.join(given)})"


def copy(source: Value, target: Value) -> Call:
    return Call(Op.COPY, (source,), (target,))


class Graph:
    """Calls in order, with each buffer's readers and writers. A call whose results nobody reads drops out."""

    def __init__(self, calls: Sequence[Call]) -> None:
        # How often the model called each operator.
        self.census = Counter(call.op for call in calls)
        self._calls: set[Call] = set()
        self._readers: dict[Buffer, dict[Call, None]] = defaultdict(dict)
        self._writers: dict[Buffer, dict[Call, None]] = defaultdict(dict)
        for index, call in enumerate(calls):
            call.position = (index,)
            self._add(call)
        self._numbers = itertools.count(1 + max((buffer.number for buffer in self._writers), default=0))
        self._drop_unread([*self._writers])

    @property
    def calls(self) -> list[Call]:
        return sorted(self._calls, key=attrgetter("position"))

    def __contains__(self, call: Call) -> bool:
        return call in self._calls

    def new(self, shape: Shape, dtype: np.dtype[Any], order: Sequence[int] | None = None) -> Value:
        """Return all of a new buffer, whose axes lie in this order."""
        buffer = Buffer(next(self._numbers), math.prod(shape) * dtype.itemsize)
        return Value(buffer, 0, shape, dense_strides(shape, dtype, order), dtype)

    def readers(self, value: Value) -> list[Call]:
        return sorted(self._readers[value.buffer], key=attrgetter("position"))

    def writer(self, value: Value) -> Call | None:
        """Return the call that writes the value's buffer, if just one does."""
        writers = self._writers.get(value.buffer, ())
        return next(iter(writers)) if len(writers) == 1 else None

    def last_written(self, value: Value) -> tuple[int, ...]:
        return max(writer.position for writer in self._writers[value.buffer])

    def source(self, value: Value | None, op: Operator | Op, reader: Call) -> Call | None:
        """Return the call of `op` that computes `value`, if it could as well run in place of `reader`."""
        writer = value and self.writer(value)
        return writer if writer and writer.op is op and self.may_delay(writer, reader) else None

    def private_source(self, value: Value | None, op: Operator | Op, reader: Call) -> Call | None:
        """Return the `source`, if `reader` alone needs its result, and reads that in one way only."""
        writer = self.source(value, op, reader)
        if not writer or not value or len(self._readers[value.buffer]) > 1:
            return None
        is_one_view = all(other == value for other in reader.inputs if other and other.buffer is value.buffer)
        return writer if is_one_view else None

    def may_delay(self, call: Call, until: Call) -> bool:
        """Whether all that `call` reads is still the same once `until` has run."""
        writers = (writer for buffer in call.reads for writer in self._writers[buffer])
        return not any(call.position <= writer.position <= until.position for writer in writers)

    def replace(self, old: Call, new: Sequence[Call]) -> None:
        """Put calls in the place of one. They also replace the only writer of any buffer that they write."""
        outputs = [value for call in new for value in call.outputs if value]
        replaced = {old, *filter(None, map(self.writer, outputs))}
        for call in replaced:
            self._remove(call)
        for index, call in enumerate(new):
            call.position = old.position if len(new) == 1 else (*old.position, index)
            self._add(call)
        self._drop_unread(buffer for call in replaced for buffer in call.reads)

    def _add(self, call: Call) -> None:
        self._calls.add(call)
        for buffer in call.reads:
            self._readers[buffer][call] = None
        for buffer in call.writes:
            self._writers[buffer][call] = None

    def _remove(self, call: Call) -> None:
        self._calls.remove(call)
        for buffer in call.reads:
            self._readers[buffer].pop(call, None)
        for buffer in call.writes:
            self._writers[buffer].pop(call, None)

    def _drop_unread(self, buffers: Iterable[Buffer]) -> None:
        waiting = [*buffers]
        while waiting:
            buffer = waiting.pop()
            for call in [] if self._readers[buffer] else [*self._writers[buffer]]:
                if not call.has_effects and not any(self._readers[written] for written in call.writes):
                    self._remove(call)
                    waiting += call.reads
