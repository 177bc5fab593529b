"""Rules for the commonest operators that only move values. Being views, these copy nothing."""

from specnn_runtime._operators.tensor import copies, joining, views
from specnn_runtime._tensor.tensor import Tensor

Shape = tuple[int, ...]


@copies.convert.define_derivative
@views.expand.define_derivative
def _unchanged(grad: Tensor) -> Tensor:
    return grad


@views.view.define_derivative
def _view(grad: Tensor, *, shapes: tuple[Shape]) -> Tensor:
    return grad.reshape(shapes[0])


@views.permute.define_derivative
def _permute(grad: Tensor, *, axes: Shape) -> Tensor:
    return grad.permute(sorted(range(len(axes)), key=axes.__getitem__))


@joining.cat.define_derivative
def _cat(grad: Tensor, *, axis: int, shapes: tuple[Shape, ...]) -> tuple[Tensor, ...]:
    return grad.split([shape[axis] for shape in shapes], axis)


@joining.stack.define_derivative
def _stack(grad: Tensor, *, axis: int) -> tuple[Tensor, ...]:
    return grad.unbind(axis)
