"""Emitting the instructions of a tree."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from numba.core import types

from specnn_formula.tree import LOGIC, Node, walk
from specnn_runtime._native import vector
from specnn_runtime._native.fingerprint import fingerprint
from specnn_runtime._native.vector.emit import Lanes, as_lanes
from specnn_runtime._native.vector.maths import power
from specnn_runtime._native.vector.types import VectorType, vector_like

# What `vector` has no function for. It has the others under the same names.
_EMITTERS: dict[str, Callable[..., Lanes]] = {
    **{
        op: getattr(operator, op)
        for op in ("add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge", "eq", "ne")
    },
    "div": operator.truediv,
    "pow": power,
    "and": operator.and_,
    "or": operator.or_,
    "not": operator.invert,
    "rsqrt": lambda x: 1 / x.intrinsic("sqrt"),
    "erfc": lambda x: x.library("erfc"),
    "detach": lambda x: x,
}


@dataclass(frozen=True)
class HelperCall:
    """The payload of a "helper" node, which calls compiled code on its arguments.

    As a `guard`, the node is the helper's result if that is a mask, and otherwise true.
    """

    helper: Any
    guard: bool = False

    def __repr__(self) -> str:
        return f"{fingerprint(self.helper.py_func)} {self.guard}"


def emitter(op: str) -> Callable[..., Lanes]:
    return _EMITTERS.get(op) or getattr(vector, op).__wrapped__


class Values:
    """The values of trees at one place in a kernel, as vectors of one width.

    What `outer` holds was computed outside the loop, in a single lane.
    """

    def __init__(
        self,
        context: Any,
        like: Lanes,
        load: Callable[[Node], Lanes],
        outer: dict[Node, Lanes] | None = None,
        exact: bool = False,
    ) -> None:
        self.context, self.like, self.load, self.exact = context, like, load, exact
        self.known = {
            node: lanes.shuffle(None, [0] * like.type.lanes) for node, lanes in (outer or {}).items()
        }

    def compute(self, roots: Iterable[Node]) -> list[Lanes]:
        roots = [*roots]
        for node in walk(roots, self.known):
            if node not in self.known:
                self.known[node] = self._emit(node)
        return [self.number(root) for root in roots]

    def number(self, node: Node) -> Lanes:
        if node.op == "constant":
            return as_lanes(self.context, self.like.builder, node.payload, None, self.like.type)
        return self.known[node].converted(self.like.type.dtype)

    def _emit(self, node: Node) -> Lanes:
        if node.op == "constant":
            return self.number(node)
        if not node.args:
            return self.load(node)
        masks = (
            len(node.args)
            if node.op in LOGIC or (node.op == "where" and node.is_mask)
            else node.op == "where"
        )
        args = [self.known[arg].converted(types.boolean) for arg in node.args[:masks]]
        args += map(self.number, node.args[masks:])
        result = self._call(node.payload, args) if node.op == "helper" else emitter(node.op)(*args)
        # Whether a product is fused into a sum depends on what else uses it. The fence forbids fusing.
        return result.intrinsic("arithmetic.fence") if self.exact and result.is_float else result

    def _call(self, call: HelperCall, args: list[Lanes]) -> Lanes:
        context, builder, lanes = self.context, self.like.builder, self.like.type.lanes
        # A helper takes a vector of one lane for a scalar.
        wide: VectorType = self.like.type if lanes > 1 else vector_like(self.like.type.dtype)
        args = args if lanes > 1 else [arg.shuffle(None, [0] * wide.lanes) for arg in args]
        call.helper.compile((wide,) * len(args))
        compiled = call.helper.overloads[(wide,) * len(args)]
        context.add_linking_libs([compiled.library])
        value = context.call_internal(
            builder, compiled.fndesc, compiled.signature, [arg.value for arg in args]
        )
        returned = types.unliteral(compiled.signature.return_type)
        if call.guard and getattr(returned, "dtype", None) != types.boolean:
            return self.like.like(1)
        return as_lanes(context, builder, value, returned, wide).shuffle(None, range(lanes))
