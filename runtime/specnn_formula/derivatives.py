"""Reverse-mode differentiation, from trees to trees. So a derivative has derivatives in its turn."""

import functools
import math
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from specnn_formula import maths
from specnn_formula.maths import where
from specnn_formula.tree import REDUCTIONS, Node, Value, as_node, reduce, size, walk

_ONE, _MINUS_ONE, _ZERO = as_node(1), as_node(-1), as_node(0)


def _power(result: Node, base: Node, exponent: Node) -> tuple[Value | None, Value]:
    # The logarithm of the magnitude is the one that the power itself takes, so a kernel computes it once.
    logarithm = where(base < 0, math.nan, maths.log(maths.abs(base)))
    by_exponent = where((base != 0) | (exponent < 0), result * logarithm, 0)
    if exponent.op != "constant":
        return where(exponent != 0, exponent * base ** (exponent - 1), 0), by_exponent
    lower = exponent.payload - 1
    return {-1: None, 0: 1, 1: 2 * base}.get(lower, exponent * base**lower), by_exponent


def _tie(first: Node, second: Node, loses: Node) -> Node:
    return where(~loses, where(first == second, 0.5, 1), 0)


def _clamp(result: Node, x: Node, low: Node, high: Node) -> tuple[Node, Node, Node]:
    return (x >= low) & (x <= high), (x < low) & (low < high), (x > high) | (high < low)


def _extreme(result: Node, x: Node) -> tuple[Node]:
    """Equal extremes share the gradient."""
    return ((x == result) * (1 / reduce("sum", x == result, result.payload)),)


# From a function's result and arguments to its derivative in each argument, or None for no gradient.
# A mask, or `where(mask, slope, 0)`, stops the gradient altogether: not even infinity or NaN gets through.
RULES: dict[str, Callable[..., Sequence[Value | None]]] = {
    "add": lambda result, a, b: (1, 1),
    "sub": lambda result, a, b: (1, -1),
    "mul": lambda result, a, b: (b, a),
    "div": lambda result, a, b: (1 / b, -(_times(a, 1 / b) * (1 / b))),
    "pow": _power,
    "neg": lambda result, x: (-1,),
    "abs": lambda result, x: (maths.sign(x),),
    "sign": lambda result, x: (None,),
    "floor": lambda result, x: (None,),
    "detach": lambda result, x: (None,),
    "sqrt": lambda result, x: (0.5 / result,),
    "rsqrt": lambda result, x: (-0.5 * result**3,),
    "exp": lambda result, x: (result,),
    "expm1": lambda result, x: (maths.exp(x),),
    "log": lambda result, x: (1 / x,),
    "log1p": lambda result, x: (1 / (1 + x),),
    "tanh": lambda result, x: (1 - result * result,),
    "sigmoid": lambda result, x: (result * (1 - result),),
    "erf": lambda result, x: (2 / math.sqrt(math.pi) * maths.exp(-x * x),),
    "erfc": lambda result, x: (-2 / math.sqrt(math.pi) * maths.exp(-x * x),),
    "sin": lambda result, x: (maths.cos(x),),
    "cos": lambda result, x: (-maths.sin(x),),
    "minimum": lambda result, a, b: (_tie(a, b, a > b), _tie(a, b, b > a)),
    "maximum": lambda result, a, b: (_tie(a, b, a < b), _tie(a, b, b < a)),
    "clamp": _clamp,
    "where": lambda result, condition, a, b: (None, _as_mask(condition), ~_as_mask(condition)),
    # A function that is not in this table. The payload knows it.
    "foreign": lambda result, *args: result.payload.slopes(result, *args),
    "sum": lambda result, x: (1,),
    "mean": lambda result, x: (1 / functools.reduce(_times, map(size, result.payload)),),
    "amax": _extreme,
    "amin": _extreme,
}


class _Adjoint(NamedTuple):
    """The gradient that reaches a node: `value` where `guard` holds, and nothing elsewhere."""

    value: Node
    guard: Node | None = None

    def masked(self) -> Node:
        return self.value if self.guard is None else where(self.guard, self.value, 0)


class Seed(NamedTuple):
    """A gradient to send down `root`: `gradient * slope`, for each position on `axes`."""

    root: Node
    axes: frozenset[str]
    gradient: Node
    slope: Node = _ONE


def gradients(seeds: Iterable[Seed], variables: Sequence[Node]) -> list[Node]:
    """Return the gradient of each variable. One may lack axes of its variable, and repeats along those."""
    seeds = [*seeds]
    nodes = walk(seed.root for seed in seeds)
    active = set(variables)
    active.update(node for node in nodes if not node.is_mask and not active.isdisjoint(node.args))
    # What each node receives, by the axes of the sender, so that one sum serves all senders alike.
    received: defaultdict[Node, defaultdict[frozenset[str], list[_Adjoint]]]
    received = defaultdict(lambda: defaultdict(list))
    for seed in seeds:
        received[seed.root][seed.axes].append(_chained(_Adjoint(seed.gradient), seed.slope, True))
    for node in reversed(nodes):
        if node.args and node in active and node in received:
            adjoint = _total(node, received[node])
            axes = node.args[0].axes if node.op in REDUCTIONS else node.axes
            for arg, slope in zip(node.args, RULES[node.op](node, *node.args), strict=True):
                if arg in active and slope is not None:
                    # The other factor of a product is a number, whatever its form.
                    received[arg][axes].append(_chained(adjoint, as_node(slope), node.op != "mul"))
    return [_total(node, received[node]).masked() if node in received else _ZERO for node in variables]


def _chained(adjoint: _Adjoint, slope: Node, may_stop: bool) -> _Adjoint:
    passes = None
    if may_stop and slope.is_mask:
        passes, slope = slope, _ONE
    elif may_stop and slope.op == "where" and slope.args[2] is _ZERO:
        passes, slope = _as_mask(slope.args[0]), slope.args[1]
    guards = [guard for guard in (adjoint.guard, passes) if guard is not None]
    return _Adjoint(_times(adjoint.value, slope), functools.reduce(operator.and_, guards) if guards else None)


def _total(node: Node, received: dict[frozenset[str], list[_Adjoint]]) -> _Adjoint:
    return _added([_summed(_added(adjoints), axes - node.axes) for axes, adjoints in received.items()])


def _added(adjoints: list[_Adjoint]) -> _Adjoint:
    guards = [adjoint.guard for adjoint in adjoints]
    if all(guard is guards[0] for guard in guards):
        return _Adjoint(functools.reduce(_plus, (adjoint.value for adjoint in adjoints)), guards[0])
    masks = [guard for guard in guards if guard is not None]
    return _Adjoint(
        functools.reduce(_plus, (adjoint.masked() for adjoint in adjoints)),
        functools.reduce(operator.or_, masks) if len(masks) == len(guards) else None,
    )


def _summed(adjoint: _Adjoint, axes: frozenset[str]) -> _Adjoint:
    if adjoint.guard is None or adjoint.guard.axes.isdisjoint(axes):
        return _Adjoint(reduce("sum", adjoint.value, axes), adjoint.guard)
    return _Adjoint(reduce("sum", adjoint.masked(), axes), reduce("sum", adjoint.guard, axes) > 0)


def _as_mask(condition: Node) -> Node:
    return condition if condition.is_mask else condition != 0


def _times(first: Node, second: Node) -> Node:
    for one, other in ((first, second), (second, first)):
        if one is _ONE:
            return other
        if one is _MINUS_ONE:
            return other.args[0] if other.op == "neg" else -other
    return first * second


def _plus(first: Node, second: Node) -> Node:
    return first - second.args[0] if second.op == "neg" else first + second
