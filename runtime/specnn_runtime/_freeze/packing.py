"""Choosing each product's method, and laying out its weights for that method once for all plans."""

import hashlib
import math
import weakref
from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from specnn_runtime._freeze.graph import Call, Op
from specnn_runtime._freeze.rules.layout import CHANNELS_FIRST
from specnn_runtime._freeze.rules.products import Product
from specnn_runtime._freeze.values import Value
from specnn_runtime._kernels.convolution.channels_last import channels_last_method
from specnn_runtime._kernels.convolution.passes import method_for
from specnn_runtime._kernels.matrix.compact.product import compact_method
from specnn_runtime._kernels.matrix.compact.storage import CompactMatrix
from specnn_runtime._kernels.matrix.compact.streaming import MOST_PARTS
from specnn_runtime._kernels.matrix.method import Method
from specnn_runtime._kernels.matrix.packed.product import fixed_product
from specnn_runtime._native import Array, dense, get_num_threads
from specnn_runtime._operators import compact

# Weights as the kernels want them, for as long as some plan uses them.
Store: TypeAlias = weakref.WeakValueDictionary[Hashable, Any]
# Fewer weights than this stay in cache.
_WORTH_NARROWING = 2**16


class Packed(NamedTuple):
    method: Method
    weights: Array
    # These two may be empty.
    bias: Array
    scales: Array
    # The memory that packing took.
    copies: tuple[Array, ...]


def _method(call: Call) -> Method:
    product, source = call.settings["product"], call.inputs[0]
    sizes = source.dtype.itemsize, get_num_threads()
    if product.geometry is None:
        return fixed_product(
            math.prod(source.shape[:-1]), call.outputs[0].shape[-1], source.shape[-1], *sizes
        )
    if product.source_order is None:
        return method_for(product.geometry, *sizes, True, product.may_use_winograd)
    is_channels_first = product.source_order == CHANNELS_FIRST
    method = channels_last_method(product.geometry, *sizes, product.may_use_winograd, is_channels_first)
    assert method is not None
    return method


def _weights(product: Product, scale: Array | None) -> Array:
    parts = [part.array for part in product.weights]
    weight = np.concatenate(parts) if len(parts) > 1 else parts[0]
    if scale is None:
        return dense(weight)
    if not product.geometry.transposed:
        return dense(weight * scale.reshape(-1, *[1] * (weight.ndim - 1)))
    groups = product.geometry.groups
    grouped = weight.reshape(groups, len(weight) // groups, weight.shape[1], -1)
    return dense((grouped * scale.reshape(groups, 1, -1, 1)).reshape(weight.shape))


def _in_halves(weight: Value, format: str, store: Store) -> CompactMatrix | None:
    """Lay out a weight in a 16-bit format, if that changes none of its values."""
    key = (format, weight.buffer.key, *weight[1:])
    matrix: CompactMatrix | None = store.get(key) or compact.exactly(weight.array, format)
    if matrix:
        store[key] = matrix
    return matrix


def _compact_method(product: Product, store: Store) -> tuple[Method, list[Any]] | None:
    """Return the method for a product whose weights are or can be compact, and the matrices made for it.

    Many checkpoints hold 16-bit floats. Loaded as float32, they can be read in half the time, at no loss.
    """
    weights = product.weights
    if isinstance(weights[0], CompactMatrix):
        return compact_method(weights), []
    is_plain = product.geometry is None and weights[0].dtype == np.float32 and len(weights) <= MOST_PARTS
    is_large = sum(weight.size for weight in weights) >= _WORTH_NARROWING
    for format in [product.format] if product.format else ["bfloat16", "float16"] * (is_plain and is_large):
        matrices: list[Any] = [_in_halves(weight, format, store) for weight in weights]
        if all(matrices):
            method = compact_method(matrices)
            return method if product.format else method._replace(name=f"exact in {format}"), matrices
    return None


def pack(call: Call, store: Store) -> Packed:
    product, dtype = call.settings["product"], call.inputs[0].dtype
    absent = np.empty(0, dtype)
    bias = absent if product.bias is None else dense(product.bias)
    if found := _compact_method(product, store):
        return Packed(found[0], absent, bias, absent, tuple([matrix.panels for matrix in found[1]]))
    method, scale = _method(call), None if product.scale is None else product.scale.astype(dtype)
    folded = None if method.takes_scales else scale
    key = (
        method.name,
        product.geometry and (product.geometry.transposed, product.geometry.groups, product.geometry.windows),
        None if folded is None else hashlib.sha256(folded.data).digest(),
        *((part.buffer.key, *part[1:]) for part in product.weights),
    )
    weights = store.get(key)
    if weights is None:
        weights = store[key] = method.prepare(_weights(product, folded))
    scales = scale if scale is not None and method.takes_scales else absent
    is_copy = not np.may_share_memory(weights, product.weights[0].array)
    return Packed(method, weights, bias, scales, (weights,) * is_copy)


def weights_note(step: Call) -> str:
    """Return how a step of a plan keeps its weights, if it has any to speak of."""
    if step.op is Op.PRODUCT:
        packed = step.settings["packed"]
        return f"{packed.method.name}, {packed.weights.dtype}" if packed.weights.size else packed.method.name
    return step.settings["table"].format if step.op is compact.embedding else ""
