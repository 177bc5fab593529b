"""Rules for the arithmetic that the other rules are written in."""

from specnn_runtime._operators.tensor import arithmetic, unary
from specnn_runtime._tensor.tensor import Tensor

Needs = tuple[bool, ...]
Gradients = tuple[Tensor | None, ...]


@arithmetic.add.define_derivative
def _add(grad: Tensor) -> Gradients:
    return grad, grad


@arithmetic.sub.define_derivative
def _sub(grad: Tensor, *, needs: Needs) -> Gradients:
    return grad, -grad if needs[1] else None


@unary.neg.define_derivative
def _neg(grad: Tensor) -> Tensor:
    return -grad


@arithmetic.mul.define_derivative
def _mul(grad: Tensor, input: Tensor, other: Tensor, *, needs: Needs) -> Gradients:
    return grad * other.conj() if needs[0] else None, grad * input.conj() if needs[1] else None


@arithmetic.div.define_derivative
def _div(grad: Tensor, input: Tensor, other: Tensor, *, needs: Needs) -> Gradients:
    return grad / other.conj() if needs[0] else None, -grad * (input / other / other).conj() if needs[
        1
    ] else None


@arithmetic.mul_constant.define_derivative
def _mul_constant(grad: Tensor, other: Tensor) -> Tensor:
    return grad * other.conj()


@arithmetic.div_constant.define_derivative
def _div_constant(grad: Tensor, other: Tensor) -> Tensor:
    return grad / other.conj()
