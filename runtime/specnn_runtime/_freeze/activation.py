"""Turning the formula of any `elementwise` spec into the epilogue of a product."""

from functools import cache
from typing import Any

import numpy as np
from numba.core import types

from specnn_runtime._freeze.graph import Call, Constant
from specnn_runtime._kernels.matrix.epilogue import Epilogue, no_epilogue
from specnn_runtime._native import Array, helper
from specnn_runtime._native.routines import flat_array_of, routine_address
from specnn_runtime._native.vector import lanes, load, splat, store
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import INT64, Operand, primitive
from specnn_runtime._native.vector.types import vector_like
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.elementwise import Elementwise
from specnn_runtime._operators.tensor.unary import FORMULAS


@primitive(
    lambda array, at, n: (
        types.UniTuple(vector_like(array), n.literal_value) if hasattr(n, "literal_value") else None
    )
)
def _broadcast_each(array: Operand, at: Operand, count: Operand) -> tuple[Lanes, ...]:
    memory, builder = array.memory, array.builder
    elements = [memory.element(builder.add(at.integer, INT64(n))) for n in range(count.type.literal_value)]
    return tuple(map(Lanes(builder, memory.vector, None).filled, elements))


@primitive(lambda vectors, place, vector: vectors if hasattr(place, "literal_value") else None)
def _replacing(vectors: Operand, place: Operand, vector: Operand) -> Any:
    return vectors.builder.insert_value(vectors.value, vector.value, place.type.literal_value)


@cache
def _routine(op: Elementwise, by_channel: bool, dtype: np.dtype[Any]) -> int:
    formula, count, place = op._value, len(op._arguments), op._arguments.index(op.inputs[0])
    channel_step = count if by_channel else 0

    def activation(
        out: Array, at: int, step: int, rows: int, columns: int, channel: int, parameters: Array
    ) -> None:
        n = lanes(out)
        for row in range(rows):
            arguments = _broadcast_each(parameters, (channel + row) * channel_step, count)
            index = at + row * step
            end = index + columns
            while index + n <= end:
                store(out, index, splat(out, formula(*_replacing(arguments, place, load(out, index)))))
                index += n
            if index < end:
                result = formula(*_replacing(arguments, place, load(out, index, end - index)))
                store(out, index, splat(out, result), end - index)

    array = flat_array_of(dtype)
    return routine_address(activation, array, *[types.int64] * 5, array)


@cache
def as_elementwise(op: Operator) -> Elementwise | None:
    """Return the operator as a formula, if it is one. Tensor functions such as `tanh` have a stand-in."""
    if op in FORMULAS:
        return Elementwise(op.name, helper(FORMULAS[op]), {}, ("x",), (), ())
    return op if isinstance(op, Elementwise) else None


def epilogue_of(product: Call, dtype: np.dtype[Any]) -> Epilogue:
    epilogue = no_epilogue(dtype)._replace(accumulates=int(product.residual is not None))
    if product.activation is None:
        return epilogue
    op, inputs = product.activation.op, product.activation.inputs
    assert isinstance(op, Elementwise)
    constants = {
        name: operand.array.ravel()
        for name, operand in zip(op.inputs, inputs, strict=True)
        if isinstance(operand, Constant)
    }
    values = {op.inputs[0]: 0, **constants, **product.activation.settings}
    # A row for each channel, or one for all, with a column for each of the formula's arguments.
    table = np.stack(np.broadcast_arrays(*(np.atleast_1d(values[name]) for name in op._arguments)), 1).astype(
        dtype
    )
    return epilogue._replace(activation=_routine(op, len(table) > 1, dtype), parameters=table.ravel())
