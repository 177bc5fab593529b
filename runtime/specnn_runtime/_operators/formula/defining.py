"""Defining an operator by Python functions over trees, as generated code does."""

from collections.abc import Callable, Mapping, Sequence

from specnn_formula.formula import Axes, Formula, Result, tensor
from specnn_formula.tree import Node, Value, as_node, variable
from specnn_runtime._operators.contract import parameters_of
from specnn_runtime._operators.formula.operator import FormulaOperator
from specnn_runtime._operators.formula.pointwise import PointwiseOperator


def formula(
    name: str,
    *,
    axes: Mapping[str, Axes] | None = None,
    output: Axes = (),
    along: Mapping[str, int] | None = None,
    parameters: Sequence[str] = (),
    no_gradient: Sequence[str] = (),
) -> Callable[[Callable[..., Value]], FormulaOperator]:
    """Turn a function over trees into an operator. Its kernels are compiled on first use.

    The function's positional parameters are tensors, and its keyword-only ones numbers.

    Args:
        name: What error messages call it.
        axes: Each tensor's axes. Without them, the tensors broadcast by position and nothing is reduced.
        output: With `axes`, the result's axes.
        along: Without `axes`, tensors that hold one value, or one for each position on this axis.
        parameters: Tensors that must have the dtype that the others give the result.
        no_gradient: Tensors that get no gradient.
    """

    def define(value: Callable[..., Value]) -> FormulaOperator:
        inputs, settings, _ = parameters_of(value)
        operands = {name: tuple(axes[name]) if axes else () for name in inputs}

        def build() -> Formula:
            arguments = {name: tensor(name, own) for name, own in {**operands, "output": output}.items()}
            arguments |= {name: variable(name) for name in settings}
            derivatives = {of: _traced(slope, arguments) for of, slope in op.stated_derivatives.items()}
            result = Result(output, _traced(value, arguments))
            return Formula(
                operands, settings, {"output": result}, {**derivatives, **dict.fromkeys(no_gradient)}
            )

        op: FormulaOperator
        if axes is None:
            op = PointwiseOperator(name, build, inputs, settings, parameters=parameters, along=along)
        else:
            op = FormulaOperator(name, build, inputs, settings, parameters=parameters)
        if set(inputs).issubset(no_gradient):
            op.backward = None
        return op

    return define


def _traced(function: Callable[..., Value], arguments: Mapping[str, Node]) -> Node:
    positional, keywords, _ = parameters_of(function)
    return as_node(function(**{name: arguments[name] for name in positional + keywords}))
