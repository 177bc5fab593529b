"""Expression trees over named axes. Equal subexpressions are one object, so a tree is really a graph."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

REDUCTIONS = ("sum", "mean", "amax", "amin")
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
LOGIC = ("and", "or", "not")
_FOLDED: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "abs": abs,
}


def _infix(op: str) -> Callable[[Node, Value], Node]:
    return lambda left, right: call(op, left, right)


def _reflected(op: str) -> Callable[[Node, Value], Node]:
    return lambda right, left: call(op, left, right)


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One value for each position on `axes`. Operators build larger trees, so compare nodes with `is`."""

    op: str
    args: tuple[Node, ...]
    # A constant's number, a variable's name, the axis of a size, or the axes that a reduction removes.
    payload: Any
    axes: frozenset[str]
    # Whether it is true or false. Arithmetic takes that for 1 or 0.
    is_mask: bool

    __add__, __radd__ = _infix("add"), _reflected("add")
    __sub__, __rsub__ = _infix("sub"), _reflected("sub")
    __mul__, __rmul__ = _infix("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _infix("div"), _reflected("div")
    __pow__, __rpow__ = _infix("pow"), _reflected("pow")
    __and__, __rand__ = _infix("and"), _reflected("and")
    __or__, __ror__ = _infix("or"), _reflected("or")
    __lt__, __le__, __gt__, __ge__ = _infix("lt"), _infix("le"), _infix("gt"), _infix("ge")
    __eq__, __ne__ = _infix("eq"), _infix("ne")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __neg__(self) -> Node:
        return call("neg", self)

    def __invert__(self) -> Node:
        return call("not", self)

    def __bool__(self) -> bool:
        raise TypeError("a formula has no single truth value; use where(condition, a, b) and & | ~")

    def __repr__(self) -> str:
        return f"<{self.op} {'' if self.payload is None else self.payload} over {sorted(self.axes)}>"


Value: TypeAlias = Node | float

_interned: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def _node(op: str, args: tuple[Node, ...], payload: Any, axes: frozenset[str], is_mask: bool = False) -> Node:
    # By repr, 0.0 differs from -0.0 and NaN equals NaN.
    key = (op, tuple(map(id, args)), repr(payload) if op == "constant" else payload, axes)
    return _interned.setdefault(key, Node(op, args, payload, axes, is_mask))


def as_node(value: Value) -> Node:
    if isinstance(value, Node):
        return value
    if not isinstance(value, int | float):
        raise TypeError(f"a formula is made of numbers and its own arguments, got {type(value).__name__}")
    return _node("constant", (), value, frozenset())


def variable(name: str, axes: Iterable[str] = ()) -> Node:
    """A tensor, or without axes a single number."""
    return _node("variable", (), name, frozenset(axes))


def size(axis: str) -> Node:
    """The number of positions on an axis, or on all the axes of a group."""
    return _node("size", (), axis, frozenset())


def call(op: str, *values: Value, payload: Any = None) -> Node:
    """Apply a function position by position. Its arguments line up by axis name."""
    args = tuple(map(as_node, values))
    if all(arg.op == "constant" for arg in args) and (fold := _FOLDED.get(op) or getattr(math, op, None)):
        # Where Python refuses, as for 1 / 0, the kernel will give infinity or NaN.
        with suppress(ArithmeticError, ValueError):
            return as_node(fold(*(arg.payload for arg in args)))
    is_mask = op in COMPARISONS + LOGIC or (op == "where" and args[1].is_mask and args[2].is_mask)
    return _node(op, args, payload, frozenset().union(*(arg.axes for arg in args)), is_mask)


def reduce(op: str, value: Value, axes: Iterable[str]) -> Node:
    """Remove `axes` by one of the REDUCTIONS. A value counts as repeated along an axis that it lacks."""
    node, removed = as_node(value), frozenset(axes)
    repeated = sorted(removed - node.axes) if op == "sum" else []
    if present := tuple(sorted(removed & node.axes)):
        node = _node(op, (node,), present, node.axes - removed)
    return math.prod(map(size, repeated), start=node)


def walk(roots: Iterable[Node], stop: Container[Node] = frozenset()) -> list[Node]:
    """List every node once, arguments first, without looking inside the nodes in `stop`."""
    done: dict[Node, None] = {}
    stack = [*roots][::-1]
    while stack:
        node = stack[-1]
        waiting = [] if node in stop else [arg for arg in node.args if arg not in done]
        if waiting:
            stack += waiting[::-1]
        else:
            done[stack.pop()] = None
    return [*done]


def rebuilt(node: Node, args: Iterable[Node]) -> Node:
    """Return `node`'s operation on other arguments."""
    if node.op in REDUCTIONS:
        return reduce(node.op, next(iter(args)), node.payload)
    return call(node.op, *args, payload=node.payload) if node.args else node


def rewrite(roots: Iterable[Node], rule: Callable[[Node, list[Node]], Node]) -> list[Node]:
    """Replace each node, from the leaves up, with `rule(node, its new arguments)`."""
    roots = [*roots]
    new: dict[Node, Node] = {}
    for node in walk(roots):
        new[node] = rule(node, [new[arg] for arg in node.args])
    return [new[root] for root in roots]


def substitute(roots: Iterable[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    return rewrite(
        roots, lambda node, args: replacements[node] if node in replacements else rebuilt(node, args)
    )


def variables_in(roots: Iterable[Node]) -> dict[str, Node]:
    """The variables that the trees read, by name, in the order of their first use."""
    return {node.payload: node for node in walk(roots) if node.op == "variable"}
