"""Rules for LayerNorm, whose kernel is faster than its formula."""

import math
from dataclasses import replace

import numpy as np

from specnn_runtime._freeze.graph import Call, Graph, Op
from specnn_runtime._freeze.rules.products import is_sum
from specnn_runtime._freeze.values import through
from specnn_runtime._native import dense
from specnn_runtime._operators.arguments import integers


def layer_norm(call: Call, graph: Graph) -> list[Call] | None:
    source, *affine = call.inputs
    if not all(value.is_constant for value in filter(None, affine)):
        return None
    if not source.size or source.dtype.char not in "fd":
        return None
    width = math.prod(integers("layer_norm", "normalized_shape", call.settings["normalized_shape"]))
    weight, bias = (
        dense(value.array).ravel() if value else np.full(width, neutral, source.dtype)
        for value, neutral in zip(affine, (1, 0), strict=True)
    )
    settings = {"weight": weight, "bias": bias, "eps": float(call.settings["eps"])}
    return [Call(Op.LAYER_NORM, (source,), call.outputs, settings)]


def take_the_sum(call: Call, graph: Graph) -> list[Call] | None:
    """Normalise each row of a sum as it is added up."""
    total = len(call.inputs) == 1 and graph.private_source(call.inputs[0], Op.FORMULA, call)
    if not total or not is_sum(total):
        return None
    terms = [through(call.inputs[0], total.outputs[0], term) for term in total.inputs]
    if not all(term and term.is_dense() for term in terms):
        return None
    return [replace(call, inputs=tuple(terms), origins=total.names + call.names)]
