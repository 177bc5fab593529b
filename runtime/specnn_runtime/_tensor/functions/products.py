"""Matrix products, all on the one `matmul` operator."""

import math
from collections.abc import Sequence
from typing import Any

from specnn_runtime._operators import matmul as ops
from specnn_runtime._operators.kinds import is_half, is_inexact
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.functions.operands import Number, axes_of, cast, overwritten, rounded_once
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.tensor import Tensor, as_operand


def matmul(input: Tensor, other: Tensor) -> Tensor:
    """Return the product of vectors, matrices, or broadcast batches of matrices."""
    return dispatch(ops.matmul, input, other)


def _require_axes(name: str, first: Tensor, second: Tensor, *ndims: int) -> None:
    shapes = as_operand(first).shape, as_operand(second, "the second operand").shape
    if tuple(map(len, shapes)) != ndims or shapes[0][:-2] != shapes[1][:-2]:
        raise RuntimeError(
            f"{name}: expected tensors of {ndims[0]} and {ndims[1]} axes with the same batch, "
            f"got shapes {list(shapes[0])} and {list(shapes[1])}"
        )


def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the product of two matrices."""
    _require_axes("mm", input, mat2, 2, 2)
    return matmul(input, mat2)


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """Return the products of two batches of matrices."""
    _require_axes("bmm", input, mat2, 3, 3)
    return matmul(input, mat2)


def mv(input: Tensor, vec: Tensor) -> Tensor:
    """Return the product of a matrix and a vector."""
    _require_axes("mv", input, vec, 2, 1)
    return matmul(input, vec)


def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Return the dot product of two vectors."""
    _require_axes("dot", input, tensor, 1, 1)
    return matmul(input, tensor)


def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Return the matrix of each element of `input` times each of `vec2`."""
    _require_axes("outer", input, vec2, 1, 1)
    return as_operand(input).unsqueeze(1) * vec2


@rounded_once
def cross(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """Return the cross products of the vectors along `dim`, by default the first axis of length 3."""
    first, second = as_operand(input), as_operand(other, "other")
    if dim is None:
        dim = first.shape.index(3) if 3 in first.shape else -1
    if first.ndim != second.ndim or (first.size(dim), second.size(dim)) != (3, 3):
        raise RuntimeError(
            f"cross: expected length 3 along axis {dim}, got {list(first.shape)} and {list(second.shape)}"
        )
    return first.roll(-1, dim) * second.roll(1, dim) - first.roll(1, dim) * second.roll(-1, dim)


def linalg_cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """Return the cross products of the vectors along `dim`."""
    return cross(input, other, dim)


def blended(name: str, input: Tensor, product: Tensor, beta: Number, alpha: Number) -> Tensor:
    input = as_operand(input)
    input = (cast(input, product._array.dtype) if state.autocast is not None else input).expand(product.shape)
    if not is_inexact(product._array.dtype):
        alpha, beta = int(alpha), int(beta)
    if input.dtype is not product.dtype:
        raise RuntimeError(f"{name}: input must have the product's dtype, {product.dtype}, got {input.dtype}")
    if alpha != 1:
        product = product.mul_(alpha)
    # With beta 0 the input is not read, so its NaNs do not spread.
    return product if beta == 0 else product.add_(input, alpha=beta)


def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * mm(mat1, mat2)`."""
    _require_axes("addmm", mat1, mat2, 2, 2)
    if (
        alpha == beta == 1
        and (input := as_operand(input)).shape == mat2.shape[1:]
        and is_half(input._array.dtype)
    ):
        # With the bias in the product, half precision is rounded once.
        return dispatch(ops.linear, mat1, as_operand(mat2).t(), input)
    return blended("addmm", input, mm(mat1, mat2), beta, alpha)


def addmm_(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Replace `input` with `beta * input + alpha * mm(mat1, mat2)`."""
    return overwritten(input, addmm(input, mat1, mat2, beta=beta, alpha=alpha))


def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * mv(mat, vec)`."""
    return blended("addmv", input, mv(mat, vec), beta, alpha)


def addmv_(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Do `addmv` in place."""
    return overwritten(input, addmv(input, mat, vec, beta=beta, alpha=alpha))


def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Return `beta * input + alpha * bmm(batch1, batch2)`."""
    return blended("baddbmm", input, bmm(batch1, batch2), beta, alpha)


def baddbmm_(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """Do `baddbmm` in place."""
    return overwritten(input, baddbmm(input, batch1, batch2, beta=beta, alpha=alpha))


def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] = 2) -> Tensor:
    """Sum products over the last `dims` axes of `a` and the first of `b`, or over two lists of axes."""
    pairs = ([*range(-dims, 0)], [*range(dims)]) if isinstance(dims, int) else dims
    mine, theirs = (axes_of(axes, t.ndim) if axes else () for axes, t in zip(pairs, (a, b), strict=True))
    lengths = [(a.shape[left], b.shape[right]) for left, right in zip(mine, theirs, strict=False)]
    if len(mine) != len(theirs) or any(left != right and 1 not in (left, right) for left, right in lengths):
        raise RuntimeError(f"tensordot: shapes {list(a.shape)} and {list(b.shape)} differ along dims {dims}")
    for left, right, pair in zip(mine, theirs, lengths, strict=True):
        if pair[0] != pair[1]:
            a, b = (
                as_operand(t).sum(axis, True, dtype=as_operand(t).dtype)
                for t, axis in ((a, left), (b, right))
            )
    labels = [mine[theirs.index(axis)] if axis in theirs else a.ndim + axis for axis in range(b.ndim)]
    kept = {*range(a.ndim), *labels} - {*mine}
    return _contract((as_operand(a), [*range(a.ndim)]), (as_operand(b), labels), kept)[0]


# A tensor, and a label for each of its axes: a letter, or a negative number for an axis under "...".
Term = tuple[Tensor, list[Any]]


def _labels(subscripts: str, ndim: int) -> list[Any]:
    before, dots, after = subscripts.partition("...")
    letters = before + after
    if letters and not (letters.isascii() and letters.isalpha()):
        raise RuntimeError(f"einsum: subscripts must be letters and at most one '...', got {subscripts!r}")
    if len(letters) > ndim or (len(letters) < ndim and not dots):
        raise RuntimeError(f"einsum: subscripts {subscripts!r} do not fit a tensor of {ndim} axes")
    return [*before, *range(len(letters) - ndim, 0), *after]


def _simplified(term: Term, lengths: dict[Any, int]) -> Term:
    """Drop the axes that only broadcast, and take the diagonal of repeated labels."""
    tensor, labels = term
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if tensor.shape[first] != tensor.shape[second]:
                raise RuntimeError(f"einsum: the axes labelled {label} in one operand differ in length")
            tensor = tensor.diagonal(0, first, second)
            labels = [other for axis, other in enumerate(labels) if axis not in (first, second)] + [label]
        if tensor.shape[labels.index(label)] != lengths[label]:
            tensor, labels = (
                tensor.squeeze(labels.index(label)),
                [other for other in labels if other != label],
            )
    return tensor, labels


def _summed(term: Term, kept: set[Any]) -> Term:
    tensor, labels = term
    axes = [axis for axis, label in enumerate(labels) if label not in kept]
    return tensor.sum(axes) if axes else tensor, [label for label in labels if label in kept]


def _contract(left: Term, right: Term, kept: set[Any]) -> Term:
    """Multiply two terms and sum over the labels outside `kept`, as one batched matrix product."""
    left, right = _summed(left, kept | {*right[1]}), _summed(right, kept | {*left[1]})
    lengths = dict(zip(left[1] + right[1], left[0].shape + right[0].shape, strict=True))
    batch = [label for label in left[1] if label in right[1] and label in kept]
    inner = [label for label in left[1] if label not in kept]
    rows = [label for label in left[1] if label not in right[1]]
    columns = [label for label in right[1] if label not in left[1]]

    def matrices(term: Term, *sides: list[Any]) -> Tensor:
        ordered = term[0].permute([term[1].index(label) for label in batch + sides[0] + sides[1]])
        return ordered.reshape(
            *ordered.shape[: len(batch)], *(math.prod(map(lengths.__getitem__, side)) for side in sides)
        )

    first, second = matrices(left, rows, inner), matrices(right, inner, columns)
    labels = batch + rows + columns
    return (matmul(first, second) if inner else first * second).view(
        [lengths[label] for label in labels]
    ), labels


def einsum(equation: str, *operands: Tensor | Sequence[Tensor]) -> Tensor:
    """Sum products as an equation such as "bij,bjk->bik" says, contracting from left to right."""
    given: Any = operands[0] if len(operands) == 1 and isinstance(operands[0], tuple | list) else operands
    sources, arrow, target = equation.replace(" ", "").partition("->")
    if sources.count(",") + 1 != len(given):
        raise RuntimeError(f"einsum: {equation!r} names {sources.count(',') + 1} operands, got {len(given)}")
    tensors = [as_operand(operand, "einsum: each operand") for operand in given]
    terms = [
        (tensor, _labels(part, tensor.ndim)) for tensor, part in zip(tensors, sources.split(","), strict=True)
    ]
    lengths: dict[Any, int] = {}
    for tensor, labels in terms:
        for label, length in zip(labels, tensor.shape, strict=True):
            if lengths.get(label, 1) == 1:
                lengths[label] = length
            elif length not in (1, lengths[label]):
                raise RuntimeError(f"einsum: axis {label} has lengths {lengths[label]} and {length}")
    if not arrow:
        target = "..." + "".join(sorted(c for c in lengths if isinstance(c, str) and sources.count(c) == 1))
    dotted = sum(isinstance(label, int) for label in lengths) if "..." in target else 0
    output = _labels(target, len(target.replace("...", "")) + dotted)
    if len({*output}) != len(output) or not {*output} <= lengths.keys():
        raise RuntimeError(
            f"einsum: each output subscript must occur once, and in an operand; got {target!r}"
        )

    result, *others = (_simplified(term, lengths) for term in terms)
    for position, term in enumerate(others):
        result = _contract(result, term, {*output}.union(*(later[1] for later in others[position + 1 :])))
    tensor, labels = _summed(result, {*output})
    return tensor.permute([labels.index(label) for label in output])
