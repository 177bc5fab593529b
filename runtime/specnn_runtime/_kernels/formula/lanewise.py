"""NumPy's functions that have no vector form, as nodes of a formula: Numba's scalar one on each lane."""

from functools import cache
from typing import Any

import numpy as np

from specnn_formula.tree import Node, call
from specnn_runtime._kernels.formula.values import HelperCall
from specnn_runtime._native import helper
from specnn_runtime._native.vector.primitive import INT32, Argument, like_first, primitive


def lanewise(name: str, *args: Node) -> Node:
    """The node for `numpy.<name>(*args)`. A result that is true or false becomes 1 or 0."""
    return call("helper", *args, payload=_helper_call(name))


@cache
def _helper_call(name: str) -> HelperCall:
    @primitive(like_first)
    def on_lanes(*args: Argument) -> Any:
        context, builder, vector = args[0].context, args[0].builder, args[0].type
        function = context.typing_context.resolve_value_type(getattr(np, name))
        signature = function.get_call_type(context.typing_context, (vector.dtype,) * len(args), {})
        emit, result = context.get_function(function, signature), args[0].value
        for index in range(vector.lanes):
            lane = emit(builder, [arg.lanes.lane(index) for arg in args])
            lane = context.cast(builder, lane, signature.return_type, vector.dtype)
            result = builder.insert_element(result, lane, INT32(index))
        return result

    def unary(x: Any) -> Any:
        return on_lanes(x)

    def binary(x: Any, y: Any) -> Any:
        return on_lanes(x, y)

    return HelperCall(helper(unary if getattr(np, name).nin == 1 else binary))
