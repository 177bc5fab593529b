"""Jacobians and their products, between flat lists of tensors that a recorded graph connects.

A result is None where nothing connects the two.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from specnn_runtime._operators.arguments import type_name
from specnn_runtime._tensor import Tensor, enable_grad
from specnn_runtime._tensor.autograd import grad
from specnn_runtime._tensor.functions.joining import stack
from specnn_runtime._tensor.history import alias
from specnn_runtime._tensor.tensor import wrap

Tensors = Sequence[Tensor]
Results = list[Tensor | None]


def require_tensors(name: str, what: str, values: Sequence[Any], error: type[Exception]) -> None:
    for value in values:
        if not isinstance(value, Tensor):
            raise error(f"{name}: {what} must be Tensors, got {type_name(value)}")


def require_shapes(name: str, what: str, vectors: Tensors, like: Tensors) -> None:
    given, expected = ([list(tensor.shape) for tensor in tensors] for tensors in (vectors, like))
    if given != expected:
        raise RuntimeError(f"{name}: expected {what} of shapes {expected}, got {given}")


def as_variables(inputs: Tensors, keep_history: bool) -> tuple[list[Tensor], list[Tensor]]:
    """Return new tensors to differentiate by, and those to give to the function.

    Being new, they get no gradient from other uses of the inputs, which is what makes nesting right.
    """
    variables = [
        alias(input) if keep_history and input.requires_grad else input.detach().requires_grad_()
        for input in inputs
    ]
    with enable_grad():
        return variables, [variable if variable.is_leaf else variable.clone() for variable in variables]


def or_zeros(results: Results, like: Tensors) -> list[Tensor]:
    pairs = zip(results, like, strict=True)
    return [tensor.new_zeros(tensor.shape) if result is None else result for result, tensor in pairs]


def vector_jacobian(
    outputs: Sequence[Tensor | None],
    inputs: Tensors,
    vectors: Tensors,
    create_graph: bool,
    retain: bool = True,
) -> Results:
    pairs = [
        pair for pair in zip(outputs, vectors, strict=True) if pair[0] is not None and pair[0].requires_grad
    ]
    if not pairs or not inputs:
        return [None] * len(inputs)
    roots, gradients = zip(*pairs, strict=True)
    return [*grad(roots, inputs, gradients, retain, create_graph, allow_unused=True)]


class Transposed:
    """Products with a Jacobian from the right.

    The product from the left is linear in its vector, so its gradient by that vector is the one we want.
    """

    def __init__(self, outputs: Tensors, inputs: Tensors) -> None:
        self.outputs = outputs
        self.tracked = [output for output in outputs if output.requires_grad]
        self.vectors = [output.new_ones(output.shape).requires_grad_() for output in self.tracked]
        self.gradients = vector_jacobian(self.tracked, inputs, self.vectors, create_graph=True)

    def product(self, tangents: Tensors, create_graph: bool) -> Results:
        found = iter(vector_jacobian(self.gradients, self.vectors, tangents, create_graph))
        return [next(found) if output.requires_grad else None for output in self.outputs]


def unit_vectors(like: Tensor) -> Iterator[Tensor]:
    for index in np.ndindex(*like.shape):
        vector = np.zeros(like.shape, like._array.dtype)
        vector[index] = 1
        yield wrap(vector)


def jacobian_by_rows(outputs: Tensors, inputs: Tensors, create_graph: bool) -> list[Results]:
    """Return a block for each output and input, with one backward pass for each element of the outputs."""
    blocks = []
    for output in outputs:
        rows = [vector_jacobian([output], inputs, [unit], create_graph) for unit in unit_vectors(output)]
        blocks.append([_block([row[n] for row in rows], 0, output, input) for n, input in enumerate(inputs)])
    return blocks


def jacobian_by_columns(outputs: Tensors, inputs: Tensors, create_graph: bool) -> list[Results]:
    """Return the same blocks, with one pass for each element of the inputs."""
    blocks: list[Results] = [[] for _ in outputs]
    for input in inputs:
        transposed = Transposed(outputs, [input])
        columns = [transposed.product([unit], create_graph) for unit in unit_vectors(input)]
        for n, output in enumerate(outputs):
            blocks[n].append(_block([column[n] for column in columns], -1, output, input))
    return blocks


def _zero_block(output: Tensor, input: Tensor) -> Tensor:
    return input.new_zeros([*output.shape, *input.shape])


def _block(slices: list[Any], axis: int, output: Tensor, input: Tensor) -> Tensor | None:
    if not slices:
        return _zero_block(output, input)
    if all(part is None for part in slices):
        return None
    like = [input if axis == 0 else output] * len(slices)
    return stack(or_zeros(slices, like), axis).reshape([*output.shape, *input.shape])


def with_zero_blocks(blocks: list[Results], outputs: Tensors, inputs: Tensors) -> list[list[Tensor]]:
    return [
        [
            _zero_block(output, input) if block is None else block
            for block, input in zip(row, inputs, strict=True)
        ]
        for row, output in zip(blocks, outputs, strict=True)
    ]
