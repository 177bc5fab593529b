"""Gathering tasks into stages, each one loop nest, and stages into phases, each one launch.

A phase cuts some axes into tiles, and takes each tile through all its stages while the tile is in cache.
Threads share the tiles. So a reduction over a tiled axis gives one partial total for each tile, and the
next phase combines those.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from specnn_formula.formula import Formula
from specnn_formula.printing import shared_names, text
from specnn_formula.schedule.loops import Structure
from specnn_formula.schedule.tasks import COMBINING, Buffer, Role, Task, find_tasks, is_costly
from specnn_formula.tree import Node, as_node, substitute, walk


@dataclass(frozen=True, eq=False)
class Stage:
    """Tasks on one domain. Vectors run along the last of `axes`, and rows along the one before it."""

    axes: tuple[str, ...]
    tasks: tuple[Task, ...]

    @property
    def values(self) -> list[Node]:
        return [value for task in self.tasks for value in task.values]


@dataclass(frozen=True, eq=False)
class Phase:
    tiled: tuple[str, ...]
    stages: tuple[Stage, ...]
    # The extra axes of partial totals. Each has a position for each tile of the axes given here.
    tile_axes: dict[str, tuple[str, ...]]
    # Buffers that no other phase reads, and that therefore hold only one tile.
    local: tuple[Buffer, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Schedule:
    order: tuple[str, ...]
    # What the kernel is given: operands, results, and then the buffers that pass between phases.
    arrays: tuple[Buffer, ...]
    # The settings and the sizes that the trees read.
    numbers: tuple[Node, ...]
    phases: tuple[Phase, ...]
    # Whether a value must have the same bits wherever it is computed, to be compared with its maximum.
    exact: bool

    def axes_of(self, buffer: Buffer) -> list[str]:
        return [axis for axis in self.order if axis in buffer.axes]

    def __repr__(self) -> str:
        """The whole schedule, which also identifies its kernel."""
        lines = [f"numbers {[text(node) for node in self.numbers]}, exact {self.exact}"]
        lines += [
            f"{array.role.value} {array.name} {self.axes_of(array)} x {array.parts}" for array in self.arrays
        ]
        for phase in self.phases:
            local = [buffer.name for buffer in phase.local]
            lines.append(f"tiles of {phase.tiled}, numbered by {phase.tile_axes}, with {local}")
            for stage in phase.stages:
                names = shared_names(stage.values)
                lines.append(f"  for {stage.axes}")
                lines += [f"    {name} = {text(node, names)}" for node, name in names.items()]
                for task in stage.tasks:
                    values = ", ".join(names.get(value) or text(value, names) for value in task.values)
                    target = f"{task.target.name} {self.axes_of(task.target)}"
                    lines.append(f"    {target} {task.reduction or ''}= {values}")
        return "\n".join(lines)


@lru_cache(maxsize=4096)
def find_schedule(formula: Formula, structure: Structure) -> Schedule:
    operands, tasks = find_tasks(formula, structure)
    planner = _Planner(structure, tasks)
    phases = []
    while planner.pending:
        phases.append(planner.next_phase())
    shapes = [buffer.axes for buffer in operands + [task.target for task in tasks]]
    phases = [_sharing_values(phase, shapes, f"shared {number}") for number, phase in enumerate(phases)]
    phases = [_with_local_buffers(phase, phases[number + 1 :]) for number, phase in enumerate(phases)]
    passed = [
        task.target
        for phase in phases
        for task in _tasks_of([phase])
        if task.target.role is not Role.RESULT and task.target not in phase.local
    ]
    leaves = walk(value for task in _tasks_of(phases) for value in task.values)
    return Schedule(
        order=tuple(planner.order),
        arrays=(*operands, *(task.target for task in tasks if task.target.role is Role.RESULT), *passed),
        numbers=tuple(
            node
            for node in leaves
            if node.op == "size" or (node.op == "variable" and node.payload in formula.settings)
        ),
        phases=tuple(planner.with_cleared_totals(phase) for phase in phases),
        exact=any(node.op in ("amax", "amin") for node in walk(formula.values)),
    )


class _Planner:
    def __init__(self, structure: Structure, tasks: list[Task]) -> None:
        self.order = [axis for axis, _ in structure.axes][: -1 if structure.unrolled else None]
        self.loop_axes = frozenset(self.order)
        self.scarce, self.long = structure.scarce, structure.long
        self.pending = [*tasks]

    def ordered(self, axes: Iterable[str]) -> tuple[str, ...]:
        return tuple(sorted(axes, key=self.order.index))

    def next_phase(self) -> Phase:
        """Take stages for as long as some axes remain that all of them can be tiled along."""
        stages: list[Stage] = []
        tiled: frozenset[str] = frozenset()
        while self.pending:
            stage = self._next_stage()
            remaining = self._tileable([*stages, stage])
            if remaining is None:
                break
            stages.append(stage)
            tiled = remaining
            self.pending = [task for task in self.pending if task not in stage.tasks]
        tile_axes: dict[str, tuple[str, ...]] = {}
        stages = [
            replace(stage, tasks=tuple(self._by_tile(task, tiled, tile_axes) for task in stage.tasks))
            for stage in stages
        ]
        return Phase(self.ordered(tiled), tuple(stages), tile_axes)

    def _next_stage(self) -> Stage:
        """Work towards the largest domains, and do small tasks first, so that one pass does all it can."""
        reach: dict[Task, int] = {}
        for task in reversed(self.pending):
            reach[task] = max([len(task.domain), *(reach[user] for user in reach if _reads(user, task))])
        ready = [task for task in self.pending if not any(_reads(task, other) for other in self.pending)]
        first = min(ready, key=lambda task: (-reach[task], len(task.domain)))
        alike = [task for task in ready if task.domain == first.domain]
        row = next(filter(None, map(self._row_axis, alike)), None)
        *outer, last = self.ordered(first.domain) or [None]
        axes = (*(axis for axis in outer if axis != row), row, last)
        return Stage(
            tuple(filter(None, axes)), tuple(task for task in alike if self._row_axis(task) in (None, row))
        )

    def _row_axis(self, task: Task) -> str | None:
        """A reduction that keeps the vectors' axis adds up whole rows, so rows must be what it removes."""
        removed = self.ordered(task.domain - task.target.axes)
        return removed[-1] if removed and removed[-1] != self.ordered(task.domain)[-1] else None

    def _tileable(self, stages: list[Stage]) -> frozenset[str] | None:
        """Return the axes to tile these stages along, or None if they are better run apart."""
        tasks = [task for stage in stages for task in stage.tasks]
        needed = [task.target.axes for task in tasks if any(_reads(user, task) for user in tasks)]
        tiled = self.loop_axes.intersection(*(task.domain for task in tasks), *needed)
        largest = max((self.loop_axes.intersection(stage.axes) for stage in stages), key=len)
        whole = largest - tiled
        if not whole:
            return tiled
        if len(whole) > 1 or whole <= self.long:
            # A tile that cut the rows would be a strip too tall for the cache.
            tiled -= {self.ordered(largest)[-1]}
        return tiled if len(tiled) > 1 or not tiled <= self.scarce else None

    def _by_tile(self, task: Task, tiled: frozenset[str], tile_axes: dict[str, tuple[str, ...]]) -> Task:
        """Send a reduction over tiled axes to partial totals, and leave a task that combines them."""
        cut = self.ordered(tiled - task.target.axes)
        if not cut:
            return task
        axis = next((known for known, axes in tile_axes.items() if axes == cut), f"#tile{len(self.order)}")
        if axis not in tile_axes:
            tile_axes[axis] = cut
            self.order.insert(0, axis)
        partial = Buffer(f"partial {task.target.name}", Role.TOTAL, task.target.axes | {axis})
        self.pending.insert(0, Task(task.target, partial.variables(), partial.axes, task.reduction))
        return replace(task, target=partial)

    def with_cleared_totals(self, phase: Phase) -> Phase:
        clearing: dict[frozenset[str], list[Task]] = {}
        for task in _tasks_of([phase]):
            if task.reduction:
                domain = task.target.axes.difference(phase.tile_axes)
                start = as_node(COMBINING[task.reduction][1])
                clearing.setdefault(domain, []).append(Task(task.target, (start,), domain))
        stages = [Stage(self.ordered(domain), tuple(tasks)) for domain, tasks in clearing.items()]
        return replace(phase, stages=(*stages, *phase.stages))


def _sharing_values(phase: Phase, shapes: list[frozenset[str]], prefix: str) -> Phase:
    """Let a stage keep the costly values that a later one would compute again, if an array is as large."""
    stages = [*phase.stages]
    for number in range(len(stages)):
        stage, domain = stages[number], frozenset(stages[number].axes)
        later = [n for n in range(number + 1, len(stages)) if frozenset(stages[n].axes) == domain]
        if not later or not any(domain <= axes for axes in shapes):
            continue
        offered = {node for node in walk(stage.values) if node.axes == domain and not node.is_mask}
        used = walk((value for n in later for value in stages[n].values), stop=offered)
        shared = [node for node in used if node in offered and is_costly(node)]
        targets = [Buffer(f"{prefix}.{number}.{n}", Role.VALUE, domain) for n in range(len(shared))]
        keeping = [Task(target, (node,), domain) for node, target in zip(shared, targets, strict=True)]
        stages[number] = replace(stage, tasks=(*stage.tasks, *keeping))
        loads = {task.values[0]: task.target.variables()[0] for task in keeping}
        for n in later:
            tasks = [replace(task, values=tuple(substitute(task.values, loads))) for task in stages[n].tasks]
            stages[n] = replace(stages[n], tasks=tuple(tasks))
    return replace(phase, stages=tuple(stages))


def _with_local_buffers(phase: Phase, later: list[Phase]) -> Phase:
    local = [
        task.target
        for task in _tasks_of([phase])
        if task.target.role is not Role.RESULT and not any(_reads(user, task) for user in _tasks_of(later))
    ]
    return replace(phase, local=tuple(local))


def _tasks_of(phases: Iterable[Phase]) -> list[Task]:
    return [task for phase in phases for stage in phase.stages for task in stage.tasks]


def _reads(user: Task, task: Task) -> bool:
    return task.target.name in user.reads
