"""Complex numbers and their parts."""

import math

from specnn_runtime._operators.tensor import complex_numbers as ops
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.joining import stack
from specnn_runtime._tensor.functions.operands import Operand, floating, overwritten, owning
from specnn_runtime._tensor.functions.shapes import broadcast_tensors
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _require_complex(name: str, input: Tensor) -> Tensor:
    input = as_operand(input)
    if not input.is_complex():
        raise RuntimeError(f"{name}: expected a complex tensor, got {input.dtype}")
    return input


def view_as_real(input: Tensor) -> Tensor:
    """Return a view with the real and imaginary parts along a new last axis."""
    return dispatch(ops.view_as_real, _require_complex("view_as_real", input))


def view_as_complex(input: Tensor) -> Tensor:
    """Return a complex view of a tensor whose last axis holds real and imaginary parts."""
    return dispatch(ops.view_as_complex, input)


def real(input: Tensor) -> Tensor:
    """Return a view of the real parts, or a real tensor itself."""
    input = as_operand(input)
    return view_as_real(input).select(-1, 0) if input.is_complex() else input


def imag(input: Tensor) -> Tensor:
    """Return a view of the imaginary parts."""
    return view_as_real(_require_complex("imag", input)).select(-1, 1)


def set_real(self: Tensor, values: Operand) -> None:
    real(self).copy_(values)


def set_imag(self: Tensor, values: Operand) -> None:
    imag(self).copy_(values)


def _require_parts(name: str, first: Tensor, second: Tensor) -> tuple[Tensor, ...]:
    first, second = as_operand(first), as_operand(second, "the second operand")
    if first.dtype is not second.dtype or first._array.dtype.char not in "fd":
        raise RuntimeError(
            f"{name}: expected both in float32 or both in float64, got {first.dtype} and {second.dtype}"
        )
    return broadcast_tensors(first, second)


def complex(real: Tensor, imag: Tensor) -> Tensor:
    """Return the complex numbers with these parts."""
    return owning(view_as_complex(stack(_require_parts("complex", real, imag), -1)))


def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Return the complex numbers with these magnitudes and angles."""
    abs, angle = _require_parts("polar", abs, angle)
    return complex(abs * angle.cos(), abs * angle.sin())


def angle(input: Tensor) -> Tensor:
    """Return each element's angle in radians. That of a negative real number is pi."""
    input = floating(input)
    if not input.is_complex():
        return (input.sign().clamp(max=0).abs() * math.pi).masked_fill(input.isnan(), math.nan)
    # At zero the gradient is zero, while the value still follows the signs of the parts.
    moving = input.where(input != 0, input.detach())
    return imag(moving).atan2(real(moving))


def sgn(input: Tensor) -> Tensor:
    """Return `input / abs(input)`, and 0 where `input` is 0."""
    input = as_operand(input)
    if not input.is_complex():
        return input.sign()
    at_zero = input == 0
    return (input / input.abs().masked_fill(at_zero, 1)).masked_fill(at_zero, 0)


def sgn_(input: Tensor) -> Tensor:
    """Replace each element with its `sgn`."""
    return overwritten(input, sgn(input.clone()))


def conj(input: Tensor) -> Tensor:
    """Return the complex conjugate: a copy of a complex tensor, or a real tensor itself."""
    input = as_operand(input)
    return dispatch(ops.conjugate, input) if input.is_complex() else input


def conj_physical_(input: Tensor) -> Tensor:
    """Conjugate in place."""
    return overwritten(input, conj(input)) if input.is_complex() else input


def resolve_conj(input: Tensor) -> Tensor:
    """Return `input`: no conjugation or negation is ever left pending."""
    return as_operand(input)


def is_conj(input: Tensor) -> bool:
    """Return False: no conjugation or negation is ever left pending."""
    return False


def isreal(input: Tensor) -> Tensor:
    """Return where the imaginary part is zero."""
    input = as_operand(input)
    return imag(input) == 0 if input.is_complex() else input.new_ones(input.shape).bool()


def adjoint(input: Tensor) -> Tensor:
    """Swap the last two axes, and conjugate."""
    input = as_operand(input)
    return conj(input.mT if input.ndim else input)


def hermitian(self: Tensor) -> Tensor:
    """A matrix, transposed and conjugated."""
    if self.ndim not in (0, 2):
        raise RuntimeError(f"H: expected a matrix, got shape {list(self.shape)}; for a batch, use mH")
    return adjoint(self)
