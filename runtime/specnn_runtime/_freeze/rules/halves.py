"""Rules for a model in 16-bit floats. Its arithmetic is traced in float32, between conversions that round."""

from specnn_formula.tree import variable
from specnn_runtime._freeze.graph import Call, Graph, Op
from specnn_runtime._freeze.rules.formulas import as_formula, axis_names
from specnn_runtime._freeze.rules.products import Product
from specnn_runtime._kernels.half import is_readable
from specnn_runtime._operators.kinds import FLOAT32
from specnn_runtime._operators.matmul import matmul
from specnn_runtime._operators.tensor.copies import convert


def conversion(call: Call, graph: Graph) -> list[Call] | None:
    """As a formula it joins the arithmetic beside it, and the 16-bit value between two stays."""
    [source], [target] = call.inputs, call.outputs
    dtypes = {source.dtype, target.dtype}
    if FLOAT32 not in dtypes or not any(map(is_readable, dtypes)) or not source.size:
        return None
    axes = axis_names(len(source.shape))
    return as_formula(call, graph, variable("x", axes), {"x": source}, axes, source.shape, FLOAT32)


def product(call: Call, graph: Graph) -> list[Call] | None:
    """Multiply in float32, with constant weights that stay in 16 bits."""
    (source, weight, *rest), [target] = call.inputs, call.outputs
    bias = rest[0] if rest else None
    if not (is_readable(source.dtype) and source.size and target.size) or source.is_constant:
        return None
    if not weight.is_constant or len(weight.shape) != 2 or (bias and not bias.is_constant):
        return None
    weights = (weight.permuted((1, 0)) if call.op is matmul else weight,)
    settings = {"product": Product(weights, bias and bias.array.astype(FLOAT32), format=weight.dtype.name)}
    widened, result = (graph.new(value.shape, FLOAT32) for value in (source, target))
    return [
        Call(convert, (source,), (widened,), {"dtype": FLOAT32}),
        Call(Op.PRODUCT, (widened, None), (result,), settings, call.names),
        Call(convert, (result,), (target,), {"dtype": target.dtype}),
    ]
