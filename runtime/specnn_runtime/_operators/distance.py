"""Inner products along the last axis."""

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.large.formulas import multiply
from specnn_runtime._operators.large.summing import summed_products


@operator(strided=True)
def inner(left: Array, right: Array) -> Array:
    """The arrays have one shape, and at least one axis."""
    return summed_products(left, right)


@inner.define_backward
def _inner_backward(grad: Array, left: Array, right: Array, *, needs: tuple[bool, ...]) -> list[Array | None]:
    return [
        multiply(other, grad[..., None]) if needed else None
        for other, needed in zip((right, left), needs, strict=True)
    ]
