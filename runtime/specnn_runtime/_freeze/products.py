"""Steps for convolutions and linear layers, whose weights are folded and packed once."""

import math
import weakref
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from specnn_runtime._freeze.activation import epilogue_of
from specnn_runtime._freeze.graph import Call, Constant, Operand, Value
from specnn_runtime._freeze.steps import Locate, Run, Step
from specnn_runtime._kernels.convolution.passes import method_for
from specnn_runtime._kernels.matrix.multiply import fixed_product
from specnn_runtime._native import Array, dense, get_num_threads
from specnn_runtime._operators.convolution import convolution, layout_of
from specnn_runtime._operators.large.copying import copy_to

# Weights as the kernels want them, for as long as some plan uses them.
Packed: TypeAlias = weakref.WeakValueDictionary[Hashable, Array]


def _arrays(operands: tuple[Operand, ...]) -> list[Any]:
    return [operand.array if isinstance(operand, Constant) else None for operand in operands]


def _scale_and_bias(call: Call, dtype: np.dtype[Any]) -> tuple[Array | None, Array]:
    """Return what each filter is multiplied by and what is then added, once a BatchNorm is folded in."""
    (bias,) = _arrays(call.inputs[2:])
    if call.normalization is None:
        return None, np.empty(0, dtype) if bias is None else dense(bias)
    gain, shift, mean, variance = _arrays(call.normalization.inputs[1:])
    scale = (1 if gain is None else gain) / np.sqrt(
        variance.astype(np.float64) + call.normalization.settings["eps"]
    )
    bias = ((0 if bias is None else bias) - mean) * scale + (0 if shift is None else shift)
    return scale.astype(dtype), bias.astype(dtype)


def _scaled(call: Call, scale: Array | None) -> Array:
    (weight,) = _arrays(call.inputs[1:2])
    if scale is None:
        return dense(weight)
    if not call.settings.get("transposed"):
        return dense(weight * scale.reshape(-1, *[1] * (weight.ndim - 1)))
    groups = call.settings["groups"]
    grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    return dense((grouped * scale.reshape(groups, 1, -1, 1)).reshape(weight.shape))


def _shared(packed: Packed, call: Call, form: Hashable, make: Callable[[], Array]) -> Array:
    folded = call.normalization.inputs[1:] if call.normalization else ()
    keys = [operand.key for operand in (call.inputs[1], *folded) if isinstance(operand, Constant)]
    if None in keys:
        return make()
    key = (form, call.normalization and call.normalization.settings["eps"], *keys)
    weights = packed.get(key)
    if weights is None:
        weights = packed[key] = make()
    return weights


def product_step(call: Call, packed: Packed) -> Step:
    source, weight, output = call.inputs[0], call.inputs[1], call.outputs[0]
    assert isinstance(source, Value) and isinstance(weight, Constant) and isinstance(output, Value)
    shape, itemsize, threads = weight.array.shape, source.dtype.itemsize, get_num_threads()
    if call.op is convolution:
        geometry = dict(call.settings)
        may_use_winograd = not geometry.pop("exact", False)
        method = method_for(
            layout_of(source.shape, shape, **geometry), itemsize, threads, True, may_use_winograd
        )
    else:
        method = fixed_product(math.prod(source.shape[:-1]), shape[0], shape[1], itemsize, threads)
    scale, bias = _scale_and_bias(call, source.dtype)
    form = (method.name, call.settings.get("transposed"), call.settings.get("groups"))
    epilogue = epilogue_of(call, source.dtype)
    if scale is not None and method.takes_scales:
        epilogue = epilogue._replace(scales=scale)
        scale = None
    weights = _shared(packed, call, form, lambda: method.prepare(_scaled(call, scale)))

    def bind(locate: Locate, nonfinite: Array) -> Sequence[Run]:
        out = locate(output)
        launches = method.launches(locate(source).ravel(), weights, bias, out.ravel(), epilogue, nonfinite)
        if call.residual is None or np.may_share_memory(residual := locate(call.residual), out):
            return launches
        return [partial(copy_to, out, residual), *launches]

    return Step(f"{call}  [{method.name}]", bind)
