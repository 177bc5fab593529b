"""Emitting one loop nest: any outer axes, then rows, then vectors along each row."""

import functools
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from numba.core import cgutils, types

from specnn_formula.schedule.phases import Stage
from specnn_formula.schedule.tasks import COMBINING, Task
from specnn_formula.tree import Node, variables_in, walk
from specnn_runtime._kernels.formula.buffers import Span, View
from specnn_runtime._kernels.formula.control import loop, pieces
from specnn_runtime._kernels.formula.values import Values, emitter
from specnn_runtime._native.cpu import VECTOR_REGISTERS
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Memory, first_lanes
from specnn_runtime._native.vector.types import VectorType, llvm_scalar, vector_like

# A reduction runs in the working precision over at most this many columns or rows, and then joins a float64
# total. That keeps long sums accurate, and the running row of a sum over rows in the first-level cache.
_COLUMNS, _ROWS = 2048, 64


@dataclass(frozen=True)
class Tile:
    """What the stages of a phase share while they work on one tile."""

    context: Any
    builder: Any
    dtype: Any
    exact: bool
    bounds: Mapping[str, tuple[Any, Any]]
    # The tile's position on the extra axes of partial totals.
    position: Mapping[str, Any]
    views: Mapping[str, View]
    # Where each variable is: a buffer and a part of it. Those not here are `numbers`.
    places: Mapping[Node, tuple[str, int]]
    numbers: Mapping[Node, Lanes]


class StageEmitter:
    def __init__(self, tile: Tile, stage: Stage, is_hot: bool) -> None:
        """A stage that is not hot has little to do, and gets only the loop that can finish a row."""
        self.tile, self.builder, self.stage = tile, tile.builder, stage
        *self.outer, self.row, self.column = [None] * (2 - len(stage.axes)) + [*stage.axes]
        self.indices: dict[Any, Any] = dict(tile.position)
        reductions = [task for task in stage.tasks if task.reduction]
        down = [task for task in reductions if self.column in task.target.axes]
        # Arrays that lack an axis are read over and over from cache, and so may be walked in any order.
        is_cached = all(len(node.axes) < len(stage.axes) for node in variables_in(stage.values).values())
        self.by_columns = is_cached and len(down) == len(stage.tasks)
        self.narrow = vector_like(tile.dtype).lanes if self.column else 1
        self.wide = self.narrow * self._registers() if is_hot and self.column else None
        # A reduction runs in a vector of each width, or if it goes down rows that are walked whole, in a row.
        self.running_rows = {} if self.by_columns else {task: self._running_row() for task in down}
        self.running: dict[Task, dict[int, Any]] = {
            task: {} for task in reductions if task not in self.running_rows
        }

    def _registers(self) -> int:
        """The steps of a long formula wait for each other, unless several registers take turns."""
        if self.tile.dtype == types.float64 or any(view.parts > 1 for view in self.tile.views.values()):
            return 1  # float64 maths goes lane by lane, and parts already take turns
        return 4 if self.by_columns or (VECTOR_REGISTERS > 16 and len(self.stage.axes) == 1) else 2

    def emit(self) -> None:
        constants = self._outside({}, lambda node: not node.axes)
        with ExitStack() as loops:
            for axis in self.outer:
                self.indices[axis] = loops.enter_context(loop(self.builder, *self._bounds(axis)))
            width = _COLUMNS if self.running or self.running_rows else None
            height = _ROWS if self.by_columns or self.running_rows else None
            columns = loops.enter_context(pieces(self.builder, *self._bounds(self.column), width))
            rows = loops.enter_context(pieces(self.builder, *self._bounds(self.row), height))
            if self.by_columns:
                self._vectors(*columns, self.wide, lambda span: self._column(constants, rows, span))
            else:
                self._rows(constants, rows, columns)

    def _column(self, constants: dict[Node, Lanes], rows: tuple[Any, Any], span: Span) -> None:
        """Take one vector down the rows, which keeps its reductions in registers."""
        self._start_running([span.lanes])
        with loop(self.builder, *rows) as self.indices[self.row]:
            self._body(self._row_values(constants), span)
        for task, running in self.running.items():
            self._add_to_total(task, span, self._load(running[span.lanes], span.lanes))

    def _rows(self, constants: dict[Node, Lanes], rows: tuple[Any, Any], columns: tuple[Any, Any]) -> None:
        if self.running_rows:
            origin = self.builder.neg(columns[0])
            self.running_rows = {task: replace(row, origin=origin) for task, row in self.running_rows.items()}
            self._vectors(*columns, None, self._clear_running_rows)
        with loop(self.builder, *rows) as self.indices[self.row]:
            known = self._row_values(constants)
            self._start_running({self.narrow, self.wide or self.narrow})
            self._vectors(*columns, self.wide, lambda span: self._body(known, span))
            for task, running in self.running.items():
                folded = [
                    self._folded(task, self._load(slot, lanes), self.narrow)
                    for lanes, slot in running.items()
                ]
                total = self._folded(
                    task, functools.reduce(functools.partial(self._combined, task), folded), 1
                )
                self._add_to_total(task, Span(None, 1), total)
        if self.running_rows:
            self._vectors(*columns, None, self._add_running_rows)

    def _row_values(self, constants: dict[Node, Lanes]) -> dict[Node, Lanes]:
        return self._outside(constants, lambda node: self.column not in node.axes)

    def _start_running(self, widths: Iterable[int]) -> None:
        for task, running in self.running.items():
            for lanes in widths:
                running[lanes] = cgutils.alloca_once_value(self.builder, self._start(task, lanes).value)

    def _vectors(self, start: Any, stop: Any, wide: int | None, body: Callable[[Span], None]) -> None:
        """Run `body` on whole wide vectors, and then on narrow ones under a mask."""
        builder = self.builder
        if self.column is None:
            body(Span(None, 1))
            return
        if wide:
            whole = builder.add(start, builder.and_(builder.sub(stop, start), INT64(-wide)))
            with loop(builder, start, whole, wide) as self.indices[self.column]:
                body(Span(self.column, wide))
            start = whole
        with loop(builder, start, stop, self.narrow) as self.indices[self.column]:
            body(Span(self.column, self.narrow, builder.sub(stop, self.indices[self.column])))

    def _body(self, known: dict[Node, Lanes], span: Span) -> None:
        def load(node: Node) -> Lanes:
            name, part = self.tile.places[node]
            return self.tile.views[name].load(self.indices, span, part)

        values = Values(self.tile.context, self._blank(span.lanes), load, known, self.tile.exact)
        # Every load comes before any store, since a result may take the place of an operand.
        computed = [values.compute(task.values) for task in self.stage.tasks]
        for task, parts in zip(self.stage.tasks, computed, strict=True):
            if task in self.running_rows:
                self._combine_into(task, self.running_rows[task], span, parts[0])
            elif task in self.running:
                [term], slot = parts, self.running[task][span.lanes]
                if span.count is not None:
                    inside = first_lanes(self.builder, term.type, span.count)
                    term = inside.select(term, self._start(task, span.lanes))
                self.builder.store(self._combined(task, self._load(slot, span.lanes), term).value, slot)
            else:
                self.tile.views[task.target.name].store(self.indices, span, parts)

    def _outside(self, known: dict[Node, Lanes], is_fixed: Callable[[Node], bool]) -> dict[Node, Lanes]:
        """Compute, once and in one lane, the values that stay fixed in the loops to come."""

        def load(node: Node) -> Lanes:
            if node in self.tile.numbers:
                return self.tile.numbers[node]
            name, part = self.tile.places[node]
            return self.tile.views[name].element(self.indices, part)

        values = Values(self.tile.context, self._blank(1), load, known, self.tile.exact)
        values.compute(node for node in walk(self.stage.values) if is_fixed(node))
        return values.known

    def _running_row(self) -> View:
        with self.builder.goto_entry_block():  # Numba's `alloca_once` would clear it, element by element.
            data = self.builder.alloca(llvm_scalar(self.tile.dtype), _COLUMNS)
            data.align = 64
        memory = Memory(self.tile.context, self.builder, vector_like(self.tile.dtype), data, INT64(_COLUMNS))
        return View(memory, INT64(0), {str(self.column): INT64(1)})

    def _clear_running_rows(self, span: Span) -> None:
        for task, row in self.running_rows.items():
            row.store(self.indices, span, [self._start(task, span.lanes)])

    def _add_running_rows(self, span: Span) -> None:
        for task, row in self.running_rows.items():
            self._add_to_total(task, span, row.load(self.indices, span))

    def _add_to_total(self, task: Task, span: Span, term: Lanes) -> None:
        self._combine_into(task, self.tile.views[task.target.name], span, term.converted(types.float64))

    def _combine_into(self, task: Task, view: View, span: Span, term: Lanes) -> None:
        view.store(self.indices, span, [self._combined(task, view.load(self.indices, span), term)])

    def _folded(self, task: Task, running: Lanes, lanes: int) -> Lanes:
        while running.type.lanes > lanes:
            half = running.type.lanes // 2
            low, high = running.shuffle(None, range(half)), running.shuffle(None, range(half, 2 * half))
            running = self._combined(task, low, high)
        return running

    def _combined(self, task: Task, first: Lanes, second: Lanes) -> Lanes:
        return emitter(COMBINING[str(task.reduction)][0])(first, second)

    def _start(self, task: Task, lanes: int) -> Lanes:
        return self._blank(lanes).like(COMBINING[str(task.reduction)][1])

    def _load(self, slot: Any, lanes: int) -> Lanes:
        return self._blank(lanes).holding(self.builder.load(slot))

    def _blank(self, lanes: int) -> Lanes:
        return Lanes(self.builder, VectorType(self.tile.dtype, lanes), None)

    def _bounds(self, axis: str | None) -> tuple[Any, Any]:
        return self.tile.bounds[axis] if axis else (INT64(0), INT64(1))
