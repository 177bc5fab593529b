"""A pointwise function's tree in the terms that kernels have. Eager calls leave the others to NumPy."""

from collections.abc import Callable
from functools import lru_cache

from specnn_formula import tree as trees
from specnn_formula.numpy_code import simplified
from specnn_formula.tree import Node
from specnn_runtime._kernels.formula.lanewise import lanewise
from specnn_runtime._operators.formula.libraries import LibraryFunction
from specnn_runtime._tensor.pointwise import PointwiseFunction

_INFINITY = float("inf")


def _ceil(x: Node) -> Node:
    return -trees.call("floor", -x)


def _divided(x: Node, y: Node) -> tuple[Node, Node]:
    """Python's `divmod`, from C's exact `fmod`. Numba's own differs from NumPy's at infinities."""
    rest = lanewise("fmod", x, y)
    is_over = (rest != 0) & ((y < 0) != (rest < 0))
    nearly = (x - rest) / y - is_over
    whole = trees.call("floor", nearly)
    quotient = trees.call("where", y == 0, x / y, whole + (nearly - whole > 0.5))
    return quotient, trees.call("where", is_over, rest + y, rest)


def _integer_fmod(x: Node, y: Node) -> Node:
    """Numba's own takes its operands for unsigned."""
    rest = lanewise("remainder", x, y)
    return trees.call("where", (rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)


# By the name of a node, or of the NumPy function that it calls.
_FOR_FLOATS: dict[str, Callable[..., Node]] = {
    "ceil": _ceil,
    "trunc": lambda x: trees.call("where", x < 0, _ceil(x), trees.call("floor", x)),
    "floor_divide": lambda x, y: _divided(x, y)[0],
    "remainder": lambda x, y: _divided(x, y)[1],
    "isnan": lambda x: x != x,
    "isinf": lambda x: trees.call("abs", x) == _INFINITY,
    "isfinite": lambda x: trees.call("abs", x) < _INFINITY,
}
_FOR_INTEGERS: dict[str, Callable[..., Node]] = {
    "fmod": _integer_fmod,
    "minimum": lambda x, y: trees.call("where", y < x, y, x),
    "maximum": lambda x, y: trees.call("where", y > x, y, x),
}
_FLOATS_BY_LANE = {
    *("arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cosh", "sinh", "tan"),
    *("copysign", "exp2", "fmod", "hypot", "log10", "log2", "power", "rint"),
}
_INTEGERS_BY_LANE = {"bitwise_and", "bitwise_or", "bitwise_xor", "floor_divide", "power", "remainder", "sign"}


@lru_cache(maxsize=1024)
def tree_of(op: PointwiseFunction, is_float: bool) -> Node | None:
    exact, by_lane = (_FOR_FLOATS, _FLOATS_BY_LANE) if is_float else (_FOR_INTEGERS, _INTEGERS_BY_LANE)

    def translated(node: Node, args: list[Node]) -> Node:
        function = node.payload
        is_numpy = isinstance(function, LibraryFunction) and function.library == "numpy"
        # The kernels' own power is exp(y * log(x)), which misses even 2 ** 3.
        name = function.name if is_numpy else "power" if node.op == "pow" else node.op
        if name in exact:
            return exact[name](*args)
        return lanewise(name, *args) if name in by_lane else trees.rebuilt(node, args)

    [tree] = trees.rewrite([simplified(op._tree("kernel" if is_float else "integers"))], translated)
    return None if any(node.op == "foreign" for node in trees.walk([tree])) else tree
