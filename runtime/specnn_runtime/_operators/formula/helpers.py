"""Pointwise operators from compiled helpers, which is how earlier generated code states its formulas."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from specnn_formula.formula import Formula, Result
from specnn_formula.tree import Node, call, variable
from specnn_runtime._kernels.formula.values import HelperCall
from specnn_runtime._operators.contract import Operator, parameters_of
from specnn_runtime._operators.formula.pointwise import PointwiseOperator

Helper = Callable[..., Any]


class _HelperOperator(PointwiseOperator):
    def backward_operator(self, needs: tuple[bool, ...], shapes: Any, settings: dict[str, Any]) -> Any:
        """None: a helper is opaque, so its derivatives have no derivatives."""
        return None


def elementwise(
    name: str,
    value: Helper,
    derivatives: Mapping[str, Helper | None],
    *,
    inputs: Sequence[str] = ("input",),
    channel_parameters: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> Operator:
    """Build an operator from helpers over vectors. It has first-order gradients only; `formula` has all.

    Args:
        name: What error messages call it.
        value: The formula. Like each derivative, it takes by name whichever arguments it needs.
        derivatives: The derivative in each input and parameter that has a gradient. One may also take
            `output`; exactly what they take is saved. One that gives a mask passes the gradient under it.
        inputs: Arrays that broadcast together.
        channel_parameters: Arrays with one value, or one for each position on axis 1.
        settings: Numbers, passed by keyword.
    """
    arrays, along = (*inputs, *channel_parameters), dict.fromkeys(channel_parameters, 1)
    op = _HelperOperator(name, lambda: formula, arrays, settings, parameters=channel_parameters, along=along)

    def called(helper: Any, verb: str, known: tuple[str, ...]) -> Node:
        names = parameters_of(helper.py_func)[0]
        op._require_known(verb, names, (*known, *settings))
        return call("helper", *map(variable, names), payload=HelperCall(helper))

    result = Result((), called(value, "the value uses", arrays))
    op._require_known("there is a derivative in", tuple(derivatives), arrays)
    slopes = {of: derivatives.get(of) for of in arrays}
    stated = {
        of: slope and _guarded(called(slope, "a derivative uses", (*arrays, "output")))
        for of, slope in slopes.items()
    }
    formula = Formula(dict.fromkeys(arrays, ()), tuple(settings), {"output": result}, stated)
    if not formula.differentiable:
        op.backward = None
    return op


def _guarded(slope: Node) -> Node:
    """Only compiling a helper shows whether it gives a mask, which stops a gradient rather than scales it."""
    guard = call("helper", *slope.args, payload=HelperCall(slope.payload.helper, guard=True))
    return call("where", guard, slope, 0)
