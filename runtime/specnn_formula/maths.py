"""The functions that a formula may call. Generated code reaches them as `kit.maths`."""

from collections.abc import Callable

from specnn_formula.tree import Node, call, reduce
from specnn_formula.tree import size as size

# How many arguments each function takes, but for the reductions, which take a value and then axes.
ARITY: dict[str, int] = {}


def _function(name: str, arity: int = 1) -> Callable[..., Node]:
    ARITY[name] = arity
    return lambda *values: call(name, *values)


def _reduction(name: str) -> Callable[..., Node]:
    return lambda value, *axes: reduce(name, value, axes)


abs = _function("abs")
sign = _function("sign")
floor = _function("floor")
sqrt = _function("sqrt")
rsqrt = _function("rsqrt")
exp = _function("exp")
expm1 = _function("expm1")
log = _function("log")
log1p = _function("log1p")
tanh = _function("tanh")
sigmoid = _function("sigmoid")
erf = _function("erf")
erfc = _function("erfc")
sin = _function("sin")
cos = _function("cos")
# The value itself, through which no gradient flows.
detach = _function("detach")
minimum = _function("minimum", 2)
maximum = _function("maximum", 2)
clamp = _function("clamp", 3)
where = _function("where", 3)

sum = _reduction("sum")
mean = _reduction("mean")
amax = _reduction("amax")
amin = _reduction("amin")
