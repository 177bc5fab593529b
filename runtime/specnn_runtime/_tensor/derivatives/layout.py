"""Rules for linear operators that only move values, where the transpose of backward would not do.

For the commonest it would copy what can be a view. For those that overwrite, backward is not forward's
transpose if a place is named twice.
"""

from specnn_runtime._operators.max_pool import max_unpool
from specnn_runtime._operators.tensor import copies, indexing, joining, views
from specnn_runtime._tensor.dispatching import dispatch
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


@indexing.index_put.define_derivative
def _index_put(
    grad: Tensor, indices: tuple[Tensor | None, ...], *, accumulate: bool, shapes: tuple[Shape, ...]
) -> tuple[Tensor, Tensor]:
    written = dispatch(indexing.index, grad, *indices)
    if not accumulate:
        grad = dispatch(indexing.index_put, grad, grad.new_zeros(()), *indices, accumulate=False)
    return grad, written.reshape([1] * (len(shapes[1]) - written.ndim) + [*written.shape])


@indexing.scatter.define_derivative
def _scatter(grad: Tensor, index: Tensor, *, axis: int, accumulate: bool) -> tuple[Tensor, Tensor]:
    return grad if accumulate else grad.scatter(axis, index, 0), grad.gather(axis, index)


@max_unpool.define_derivative
def _max_unpool(grad: Tensor, indices: Tensor, *, dims: int) -> Tensor:
    return grad.flatten(-dims).gather(-1, indices.flatten(-dims)).reshape(indices.shape)
