"""Views: other shapes and orders of the same memory."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from specnn_runtime._operators.arguments import require_broadcastable
from specnn_runtime._operators.tensor import views as ops
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import Dims, axes_of, axis_of, integers, numpy_keywords, owning
from specnn_runtime._tensor.placement import Size
from specnn_runtime._tensor.tensor import Tensor, as_operand


def view(
    self: Tensor,
    *shape: int | Sequence[int] | dtypes.dtype,
    size: Sequence[int] | None = None,
    dtype: dtypes.dtype | None = None,
) -> Tensor:
    """Return the same memory in another shape, where one length may be -1, or as another dtype."""
    if dtype is not None:
        if shape or size is not None:
            raise TypeError("view: expected a shape or a dtype, got both")
        shape = (dtype,)
    if shape and isinstance(shape[0], dtypes.dtype):
        return dispatch(ops.reinterpret, self, dtype=dtypes.numpy_dtype(*shape))  # type: ignore[arg-type]
    return dispatch(ops.view, self, shape=integers(shape, size))


def reshape(input: Tensor, *sizes: int | Sequence[int], shape: Sequence[int] | None = None) -> Tensor:
    """Return the elements in another shape: a view where that is possible, or else a copy."""
    lengths = integers(sizes, shape)
    try:
        return dispatch(ops.view, input, shape=lengths)
    except ops.NeedsCopy:
        pass
    return owning(dispatch(ops.view, as_operand(input).contiguous(), shape=lengths))


def view_as(self: Tensor, other: Tensor) -> Tensor:
    """Return a view in the shape of `other`."""
    return view(self, other.shape)


def reshape_as(self: Tensor, other: Tensor) -> Tensor:
    """Return the elements in the shape of `other`."""
    return reshape(self, other.shape)


def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim` into one."""
    input = as_operand(input)
    shape = input._array.shape
    start, end = axis_of(start_dim, len(shape)), axis_of(end_dim, len(shape)) + 1
    if start >= end:
        raise RuntimeError(f"flatten: start_dim {start_dim} comes after end_dim {end_dim}")
    merged = (*shape[:start], math.prod(shape[start:end]), *shape[end:])
    return input if merged == shape else reshape(input, merged)


def ravel(input: Tensor) -> Tensor:
    """Return the elements along one contiguous axis."""
    return view(as_operand(input).contiguous(), -1)


def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split axis `dim` into axes of `sizes`, of which one may be -1."""
    shape = as_operand(input)._array.shape
    axis, lengths = axis_of(dim, len(shape)), integers((sizes,))
    known = math.prod([length for length in lengths if length != -1])
    if shape and lengths.count(-1) == 1 and known > 0:
        lengths = tuple([shape[axis] // known if length == -1 else length for length in lengths])
    if not shape or not lengths or min(lengths) < 0 or math.prod(lengths) != shape[axis]:
        raise RuntimeError(
            f"unflatten: sizes {list(sizes)} do not multiply up to dim {dim} of shape {list(shape)}"
        )
    return view(input, shape[:axis] + lengths + shape[axis + 1 :])


@numpy_keywords
def squeeze(input: Tensor, dim: Dims = None, *more: int) -> Tensor:
    """Drop the axes of length 1, or those of them that `dim` names."""
    shape = as_operand(input)._array.shape
    axes = () if dim in ((), []) else axes_of(integers((dim, *more)) if more else dim, len(shape))
    return dispatch(ops.view, input, shape=tuple([n for a, n in enumerate(shape) if n != 1 or a not in axes]))


@numpy_keywords
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Insert an axis of length 1 at `dim`."""
    shape = as_operand(input)._array.shape
    axis = axis_of(dim, len(shape) + 1)
    return dispatch(ops.view, input, shape=(*shape[:axis], 1, *shape[axis:]))


def permute(input: Tensor, *order: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """Put the axes in another order."""
    ndim, given = as_operand(input)._array.ndim, integers(order, dims)
    if len(given) != ndim:
        raise RuntimeError(f"permute: expected {ndim} dims, one for each axis, got {list(given)}")
    return dispatch(ops.permute, input, axes=axes_of(given, ndim))


def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes."""
    ndim = as_operand(input)._array.ndim
    first, second, axes = axis_of(dim0, ndim), axis_of(dim1, ndim), list(range(ndim))
    if ndim:
        axes[first], axes[second] = second, first
    return dispatch(ops.permute, input, axes=tuple(axes))


def t(input: Tensor) -> Tensor:
    """Transpose a matrix; a tensor with fewer axes stays as it is."""
    if as_operand(input).ndim > 2:
        raise RuntimeError(f"t: expected at most 2 axes, got shape {list(input.shape)}")
    return transpose(input, 0, -1)


def movedim(input: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move the axes at `source` to `destination`, keeping the others in order."""
    ndim = as_operand(input).ndim
    moved, places = axes_of(source, ndim), axes_of(destination, ndim)
    if len(moved) != len(places):
        raise RuntimeError(f"movedim: source {source} and destination {destination} differ in length")
    order = [axis for axis in range(ndim) if axis not in moved]
    for place, axis in sorted(zip(places, moved, strict=True)):
        order.insert(place, axis)
    return permute(input, order)


def expand(input: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """Stretch axes of length 1 and add leading ones, without copying. -1 keeps a length."""
    shape, wanted = as_operand(input)._array.shape, integers(sizes, size)
    added = len(wanted) - len(shape)
    if added >= 0:
        wanted = tuple([shape[a - added] if n == -1 and a >= added else n for a, n in enumerate(wanted)])
    return dispatch(ops.expand, input, shape=wanted)


def expand_as(self: Tensor, other: Tensor) -> Tensor:
    """Expand to the shape of `other`."""
    return expand(self, other.shape)


def broadcast_shapes(*shapes: Sequence[int]) -> Size:
    """Return the shape that tensors of these shapes broadcast to."""
    return Size(require_broadcastable("broadcast_shapes", *(integers((shape,)) for shape in shapes)))


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Expand the tensors to their common shape."""
    shape = broadcast_shapes(*(tensor.shape for tensor in tensors))
    return tuple([expand(tensor, shape) for tensor in tensors])


def _axis_and_length(name: str, input: Tensor, dim: int) -> tuple[int, int]:
    shape = as_operand(input)._array.shape
    if not shape:
        raise (IndexError if name in ("select", "unbind") else RuntimeError)(
            f"{name}: the tensor has no axes"
        )
    axis = axis_of(dim, len(shape))
    return axis, shape[axis]


def _along(input: Tensor, axis: int, item: int | slice) -> Tensor:
    return dispatch(ops.select, input, index=(*(slice(None),) * axis, item, ...))


def select(input: Tensor, dim: int, index: int) -> Tensor:
    """Return the slice at `index` along `dim`, without that axis."""
    return _along(input, _axis_and_length("select", input, dim)[0], operator.index(index))


def narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    """Return `length` slices along `dim`, from `start`."""
    axis, size = _axis_and_length("narrow", input, dim)
    start, length = operator.index(start), operator.index(length)
    if not -size <= start <= size:
        raise IndexError(f"narrow: start must be from {-size} to {size}, got {start}")
    start += size * (start < 0)
    if not 0 <= length <= size - start:
        raise RuntimeError(f"narrow: length must be from 0 to {size - start}, got {length}")
    return _along(input, axis, slice(start, start + length))


@numpy_keywords
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """Return every slice along `dim`."""
    axis, size = _axis_and_length("unbind", input, dim)
    return tuple([_along(input, axis, position) for position in range(size)])


def split(tensor: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into pieces of one length, the last perhaps shorter, or of the listed lengths."""
    axis, size = _axis_and_length("split", tensor, dim)
    lengths = integers((split_size_or_sections,))
    if not isinstance(split_size_or_sections, tuple | list) and lengths[0] > 0:
        lengths = tuple([min(lengths[0], size - start) for start in range(0, size or 1, lengths[0])])
    if sum(lengths) != size or min(lengths, default=0) < 0:
        raise RuntimeError(
            f"split: cannot cut an axis of length {size} into pieces of {split_size_or_sections}"
        )
    pieces, start = [], 0
    for length in lengths:
        pieces.append(_along(tensor, axis, slice(start, start + length)))
        start += length
    return tuple(pieces)


def tensor_split_by_size(self: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into pieces of one length, the last perhaps shorter, or of the listed lengths."""
    return split(self, split_size, dim)


@numpy_keywords
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut along `dim` into at most `chunks` pieces of one length, the last perhaps shorter."""
    if chunks <= 0:
        raise RuntimeError(f"chunk: chunks must be positive, got {chunks}")
    size = _axis_and_length("chunk", input, dim)[1]
    return split(input, -(-size // chunks) or [0] * chunks, dim)


@numpy_keywords
def tensor_split(
    input: Tensor,
    indices_or_sections: int | Sequence[int] | Tensor | None = None,
    dim: int = 0,
    *,
    indices: Sequence[int] | None = None,
    sections: int | None = None,
) -> tuple[Tensor, ...]:
    """Cut along `dim` into so many nearly equal pieces, or at the listed positions."""
    given = [cuts for cuts in (indices_or_sections, indices, sections) if cuts is not None]
    if len(given) != 1:
        raise TypeError(f"tensor_split: expected either indices or sections, got {len(given)} of them")
    axis, size = _axis_and_length("tensor_split", input, dim)
    cuts = given[0].tolist() if isinstance(given[0], Tensor) else given[0]
    if isinstance(cuts, int):
        if cuts <= 0:
            raise RuntimeError(f"tensor_split: the number of sections must be positive, got {cuts}")
        cuts = [piece * (size // cuts) + min(piece, size % cuts) for piece in range(1, cuts)]
    return tuple([_along(input, axis, slice(*ends)) for ends in zip([0, *cuts], [*cuts, size], strict=True)])


def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """Replace two axes with their diagonal, as the last axis."""
    axes = axis_of(dim1, as_operand(input).ndim), axis_of(dim2, input.ndim)
    if axes[0] == axes[1]:
        raise RuntimeError(f"diagonal: dim1 and dim2 must differ, got {dim1} and {dim2}")
    return dispatch(ops.diagonal, input, offset=offset, axes=axes)


def unfold(self: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Return the windows of `size` that start every `step` along `dimension`, as a new last axis."""
    if not self.ndim:
        return select(unfold(view(self, 1), dimension, size, step), 0, 0)
    axis, length = _axis_and_length("unfold", self, dimension)
    if not 0 <= size <= length or step <= 0:
        raise RuntimeError(
            f"unfold: size must be from 0 to {length} and step positive, got {size} and {step}"
        )
    return dispatch(ops.windows, self, axis=axis, size=size, step=step)


def _at_least(shape: tuple[int, ...], tensors: tuple[Any, ...]) -> Any:
    if len(tensors) != 1 or isinstance(tensors[0], tuple | list):
        several = tensors[0] if len(tensors) == 1 else tensors
        return tuple([_at_least(shape, (tensor,)) for tensor in several])
    tensor = as_operand(tensors[0])
    return tensor if tensor._array.ndim >= len(shape) else reshape(tensor, shape)


def atleast_1d(input: Tensor | Sequence[Tensor], *others: Tensor) -> Any:
    """Return a tensor with at least one axis, or a tuple of such if given several."""
    return _at_least((1,), (input, *others))


def atleast_2d(input: Tensor | Sequence[Tensor], *others: Tensor) -> Any:
    """Return a tensor with at least two axes, or a tuple of such if given several."""
    return _at_least((1, -1), (input, *others))


def _become(self: Tensor, name: str, reshaped: Tensor) -> Tensor:
    """Give `self` the shape and history of a view of it."""
    if reshaped.requires_grad and self.is_leaf:
        raise RuntimeError(
            f"{name}: a leaf tensor that requires grad cannot be used in an in-place operation"
        )
    # A tracer knows tensors by identity, and cannot follow one that changes shape.
    self._handed_over(f"{name}()")
    if reshaped._node is not None:
        self._set_node(reshaped._node)
    self._array = reshaped._array
    return self


def squeeze_(self: Tensor, dim: Dims = None) -> Tensor:
    """Drop axes of length 1, in place."""
    return _become(self, "squeeze_", squeeze(self, dim))


def unsqueeze_(self: Tensor, dim: int) -> Tensor:
    """Insert an axis of length 1, in place."""
    return _become(self, "unsqueeze_", unsqueeze(self, dim))


def transpose_(self: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes, in place."""
    return _become(self, "transpose_", transpose(self, dim0, dim1))


def t_(self: Tensor) -> Tensor:
    """Transpose a matrix, in place."""
    return _become(self, "t_", t(self))
