"""Turning any pointwise formula into the epilogue of a product."""

from typing import Any

import numpy as np

from specnn_formula.tree import variables_in
from specnn_runtime._freeze.graph import Call, Constant
from specnn_runtime._kernels.formula.epilogue import epilogue_routine
from specnn_runtime._kernels.matrix.epilogue import Epilogue, no_epilogue
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.formula.pointwise import PointwiseOperator
from specnn_runtime._tensor.pointwise import PointwiseFunction


def as_elementwise(op: Operator) -> Any:
    """Return the operator as a formula that an epilogue can hold, if it is one."""
    if isinstance(op, PointwiseFunction):
        return op.kernel if len(op.inputs) == 1 else None
    return op if isinstance(op, PointwiseOperator) else None


def epilogue_of(product: Call, dtype: np.dtype[Any]) -> Epilogue:
    epilogue = no_epilogue(dtype)._replace(accumulates=int(product.residual is not None))
    if product.activation is None:
        return epilogue
    op, inputs = product.activation.op, product.activation.inputs
    assert isinstance(op, PointwiseOperator)
    constants = {
        name: operand.array.ravel()
        for name, operand in zip(op.inputs, inputs, strict=True)
        if isinstance(operand, Constant)
    }
    values = {op.inputs[0]: 0, **constants, **product.activation.settings}
    names = (op.inputs[0], *(name for name in variables_in(op.formula.values) if name != op.inputs[0]))
    # A row for each channel, or one for all, with a column for each of the formula's arguments.
    table = np.stack(np.broadcast_arrays(*(np.atleast_1d(values[name]) for name in names)), 1).astype(dtype)
    routine = epilogue_routine(op.formula.values[0], names, len(table) > 1, dtype)
    return epilogue._replace(activation=routine, parameters=table.ravel())
