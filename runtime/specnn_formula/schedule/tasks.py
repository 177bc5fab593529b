"""Cutting trees into tasks, each of which fills one buffer. What lies inside a task is never stored."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

from specnn_formula.formula import Formula
from specnn_formula.schedule.loops import Structure
from specnn_formula.tree import (
    COMPARISONS,
    LOGIC,
    REDUCTIONS,
    Node,
    call,
    rebuilt,
    reduce,
    rewrite,
    size,
    variable,
    variables_in,
    walk,
)

# How each reduction combines two values, and its result when there are none.
COMBINING = {"sum": ("add", 0.0), "amax": ("maximum", -math.inf), "amin": ("minimum", math.inf)}
# An instruction or two: less than storing and loading the value.
_CHEAP = {
    "add",
    "sub",
    "mul",
    "neg",
    "abs",
    "sign",
    "floor",
    "minimum",
    "maximum",
    "clamp",
    "where",
    "detach",
}
_CHEAP |= {*COMPARISONS, *LOGIC}


class Role(Enum):
    OPERAND = "operand"
    RESULT = "result"
    VALUE = "value"  # kept so that it is not computed again
    TOTAL = "total"  # of a reduction, in float64


@dataclass(frozen=True)
class Buffer:
    """An array as loops see it. If it has the unrolled axis, each position on that is one of its `parts`."""

    name: str
    role: Role
    axes: frozenset[str]
    parts: int = 1

    def variables(self) -> tuple[Node, ...]:
        names = [f"{self.name}[{part}]" for part in range(self.parts)] if self.parts > 1 else [self.name]
        return tuple(variable(name, self.axes) for name in names)


@dataclass(frozen=True, eq=False)
class Task:
    """For each position on `domain`, store `values` in the parts of `target`, or reduce them into it."""

    target: Buffer
    values: tuple[Node, ...]
    domain: frozenset[str]
    reduction: str | None = None

    @functools.cached_property
    def reads(self) -> frozenset[str]:
        return frozenset(variables_in(self.values))


def is_costly(node: Node) -> bool:
    """Whether a tree does more than simple arithmetic. What has no axes is computed once, and is free."""
    return any(
        inner.args and inner.axes and inner.op not in _CHEAP and not _is_small_power(inner)
        for inner in walk([node])
    )


def _is_small_power(node: Node) -> bool:
    return node.op == "pow" and node.args[1].op == "constant" and node.args[1].payload in (2, 3, 4)


def find_tasks(formula: Formula, structure: Structure) -> tuple[list[Buffer], list[Task]]:
    """Return the buffers of the operands, and tasks in an order in which they could run."""
    short = structure.axes[-1][0] if structure.unrolled else None
    buffers = {
        name: Buffer(
            name,
            Role.RESULT if name in formula.results else Role.OPERAND,
            frozenset(axes) - {short},
            structure.unrolled if short in axes else 1,
        )
        for name, axes in structure.arrays
    }
    trees = _over_loop_axes(formula.values, structure)
    parts = _unrolled(trees, short, structure.unrolled, buffers) if short else [(tree,) for tree in trees]
    cutter = _Cutter(buffers.values())
    for name, values in zip(formula.results, parts, strict=True):
        target = buffers[name]
        values = cutter.cut(values * (target.parts // len(values)))
        cutter.tasks.append(Task(target, values, target.axes))
    return [buffer for buffer in buffers.values() if buffer.role is Role.OPERAND], cutter.tasks


def _over_loop_axes(trees: list[Node], structure: Structure) -> list[Node]:
    arrays = dict(structure.arrays)

    def rule(node: Node, args: list[Node]) -> Node:
        if node.op == "variable":
            return variable(node.payload, arrays.get(node.payload, ()))
        if node.op not in REDUCTIONS:
            return rebuilt(node, args)
        removed = [loop for loop, covered in structure.axes if not covered.isdisjoint(node.payload)]
        if node.op == "mean":
            return reduce("sum", args[0], removed) / functools.reduce(Node.__mul__, map(size, node.payload))
        return reduce(node.op, args[0], removed)

    return rewrite(trees, rule)


def _unrolled(trees: list[Node], axis: str, count: int, buffers: dict[str, Buffer]) -> list[tuple[Node, ...]]:
    """Turn each tree that has `axis` into one for each position on it."""
    parts: dict[Node, tuple[Node, ...]] = {}
    for node in walk(trees):
        if node.op == "variable" and node.payload in buffers:
            parts[node] = buffers[node.payload].variables()
        elif node.op in REDUCTIONS and axis in node.payload:
            combined = functools.reduce(functools.partial(call, COMBINING[node.op][0]), parts[node.args[0]])
            parts[node] = (reduce(node.op, combined, set(node.payload) - {axis}),)
        else:
            parts[node] = tuple(
                rebuilt(node, [parts[arg][part if axis in arg.axes else 0] for arg in node.args])
                for part in range(count if axis in node.axes else 1)
            )
    return [parts[tree] for tree in trees]


class _Cutter:
    """Stores each reduction, and each costly value that a larger one would compute over and over."""

    def __init__(self, arrays: Iterable[Buffer]) -> None:
        self.shapes = {buffer.axes for buffer in arrays}
        self.tasks: list[Task] = []
        self.stored: dict[Node, Node] = {}

    def cut(self, trees: Iterable[Node]) -> tuple[Node, ...]:
        return tuple(rewrite(trees, self._rule))

    def _rule(self, node: Node, args: list[Node]) -> Node:
        if node.op in REDUCTIONS:
            return self._store(rebuilt(node, args))
        return rebuilt(node, [self._hoisted(arg) if arg.axes < node.axes else arg for arg in args])

    def _hoisted(self, node: Node) -> Node:
        if not is_costly(node) or not any(node.axes <= axes for axes in self.shapes):
            return node
        return rebuilt(node, map(self._hoisted, node.args)) if node.is_mask else self._store(node)

    def _store(self, node: Node) -> Node:
        if node not in self.stored:
            reduction = node.op if node.op in REDUCTIONS else None
            role, value = (Role.TOTAL, node.args[0]) if reduction else (Role.VALUE, node)
            target = Buffer(f"{role.value} {len(self.tasks)}", role, node.axes)
            self.tasks.append(Task(target, (value,), value.axes, reduction))
            self.shapes.add(node.axes)
            [self.stored[node]] = target.variables()
        return self.stored[node]
