"""Matrix products: `matmul` with torch's broadcasting, and `linear`."""

import math

import numpy as np

from specnn_runtime._kernels.half import is_readable
from specnn_runtime._kernels.matrix.multiply import multiply, multiply_by_half
from specnn_runtime._native import Array, dense
from specnn_runtime._operators.contract import operator
from specnn_runtime._operators.kinds import is_half
from specnn_runtime._operators.large.copying import converted, widened


def require_one_dtype(name: str, **arrays: Array | None) -> None:
    """Raise unless the arrays that are present agree on their dtype."""
    dtypes = {label: array.dtype for label, array in arrays.items() if array is not None}
    if len(set(dtypes.values())) > 1:
        given = ", ".join(f"{label} is {dtype}" for label, dtype in dtypes.items())
        raise RuntimeError(f"{name}: expected one dtype for all arguments, but {given}")


def _as_rows(array: Array) -> Array:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _product(left: Array, right: Array, bias: Array | None = None) -> Array:
    """Multiply arrays of two or more axes, whose leading axes broadcast."""
    if left.dtype.char in "fd":
        return _float_product(left, right, bias)
    if not is_half(left.dtype):
        product: Array = np.ascontiguousarray(left @ right)
        return product if bias is None else product + bias
    if right.ndim == left.ndim == 2 and bias is None and right.shape[1] == 1 < len(left):
        # Only the right operand is widened piece by piece, so the matrix goes there.
        return _product(right.T, left.T).reshape(-1, 1)
    right, bias = (
        right if is_readable(right.dtype) else widened(right),
        bias if bias is None else widened(bias),
    )
    return converted(_float_product(widened(left), right, bias), left.dtype)


def _float_product(left: Array, right: Array, bias: Array | None) -> Array:
    method = multiply if left.dtype == right.dtype else multiply_by_half
    if right.ndim == 2:
        # One tall product packs the right operand once.
        rows = left if left.ndim == 2 else _as_rows(left)
        is_vector = right.shape[1] == 1 and bias is None and method is multiply
        out = multiply(right.T, rows.T) if is_vector else method(rows, right, bias)
        return out.reshape(*left.shape[:-1], right.shape[1])
    if left.shape[:-2] != right.shape[:-2]:
        batch = np.broadcast_shapes(left.shape[:-2], right.shape[:-2])
        left, right = (np.broadcast_to(side, batch + side.shape[-2:]) for side in (left, right))
    return method(left, right, bias)


def _as_matrices(left: Array, right: Array) -> tuple[Array, Array]:
    return left[None] if left.ndim == 1 else left, right[:, None] if right.ndim == 1 else right


@operator(strided=True, takes_half=True, complex="holomorphic")
def matmul(left: Array, right: Array) -> Array:
    if left.ndim == 0 or right.ndim == 0:
        raise RuntimeError(
            f"matmul: expected at least one axis on each side, got {left.shape} and {right.shape}"
        )
    if left.dtype != right.dtype:
        require_one_dtype("matmul", input=left, other=right)
    if left.dtype == np.bool_:
        raise NotImplementedError("matmul: expected numbers, got bool")
    a, b = _as_matrices(left, right)
    batches = zip(a.shape[-3::-1], b.shape[-3::-1], strict=False)
    if a.shape[-1] != b.shape[-2] or any(i != j and 1 not in (i, j) for i, j in batches):
        raise RuntimeError(f"matmul: shapes {left.shape} and {right.shape} cannot be multiplied")
    out = _product(a, b)
    out = out[..., 0, :] if left.ndim == 1 else out
    return out[..., 0] if right.ndim == 1 else out


@matmul.define_backward
def _matmul_backward(
    grad: Array, left: Array, right: Array, *, needs: tuple[bool, ...]
) -> tuple[Array | None, ...]:
    a, b = _as_matrices(left, right)
    grad = grad[..., None] if right.ndim == 1 else grad
    grad = grad[..., None, :] if left.ndim == 1 else grad
    grad_left = grad_right = None
    if needs[0]:
        grad_left = _product(grad, b.mT)
        grad_left = grad_left[..., 0, :] if left.ndim == 1 else grad_left
    if needs[1]:
        grad_right = _product(_as_rows(a).T, _as_rows(grad)) if b.ndim == 2 else _product(a.mT, grad)
        grad_right = grad_right[..., 0] if right.ndim == 1 else grad_right
    return grad_left, grad_right


@operator(strided=True, takes_half=True, complex="holomorphic")
def linear(input: Array, weight: Array, bias: Array | None) -> Array:
    if input.ndim == 0 or weight.ndim != 2 or input.shape[-1] != weight.shape[1]:
        expected = f"an input of shape (*, {weight.shape[1]})" if weight.ndim == 2 else "a weight of two axes"
        raise RuntimeError(f"linear: expected {expected}, got input {input.shape} and weight {weight.shape}")
    if input.dtype != weight.dtype or (bias is not None and bias.dtype != input.dtype):
        require_one_dtype("linear", input=input, weight=weight, bias=bias)
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"linear: expected a bias of shape {weight.shape[:1]}, got {bias.shape}")
    return _product(input, weight.T, None if bias is None else dense(bias))


@linear.define_backward
def _linear_backward(
    grad: Array, input: Array, weight: Array, *, needs: tuple[bool, ...]
) -> tuple[Array | None, ...]:
    rows = _as_rows(grad)
    return (
        _product(rows, weight).reshape(input.shape) if needs[0] else None,
        _product(rows.T, _as_rows(input)) if needs[1] else None,
        _product(np.ones((1, len(rows)), grad.dtype), rows)[0] if needs[2] else None,
    )
