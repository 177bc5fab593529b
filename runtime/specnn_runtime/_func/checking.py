"""Checking gradients against finite differences."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from specnn_runtime._func import products, trees
from specnn_runtime._native import Array
from specnn_runtime._tensor import Tensor, enable_grad
from specnn_runtime._tensor.history import carries_gradient
from specnn_runtime._tensor.tensor import wrap

Function = Callable[..., Any]

# torch's switches for checks of machinery that specnn does not have.
_IGNORED = {
    "check_undefined_grad",
    "check_grad_dtypes",
    "check_batched_grad",
    "check_batched_forward_grad",
    "check_forward_ad",
    "check_backward_ad",
    "check_fwd_over_rev",
    "check_rev_over_rev",
    "gen_non_contig_grad_outputs",
    "nondet_tol",
    "masked",
}
# Not 1, so that a backward function that ignores its incoming gradient fails.
_UPSTREAM = 2


class GradcheckError(RuntimeError):
    """A gradient differs from its finite difference."""


def gradcheck(
    func: Function,
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    fast_mode: bool = False,
    **switches: Any,
) -> bool:
    """Compare the Jacobian of `func(*inputs)` with central differences, for inputs that require grad.

    They should be float64 or complex128, and are shifted in place meanwhile. `fast_mode` compares one
    random projection for each input and output.
    """
    if unknown := switches.keys() - _IGNORED:
        raise TypeError(f"gradcheck: unexpected keyword argument {min(unknown)!r}")
    arguments = _as_tuple(inputs)
    variables = _variables(arguments)
    if any(variable._array.real.dtype != np.float64 for variable in variables):
        warnings.warn("gradcheck: finite differences are likely to fail in less than float64", stacklevel=2)

    with enable_grad():
        outputs = _real_outputs(func(*arguments))
        random = np.random.default_rng(0) if fast_mode else None
        weights = [[*_directions(output._array, random)] for output in outputs]
        rows = [
            [
                products.vector_jacobian([output], variables, [wrap(np.asarray(_UPSTREAM * w))], False)
                for w in some
            ]
            for output, some in zip(outputs, weights, strict=True)
        ]
        for position, variable in enumerate(variables):
            for direction in _directions(variable._array, random):
                slopes = _differences(func, arguments, variable._array, direction, eps)
                for index, slope in enumerate(slopes):
                    numerical = np.array([np.vdot(weight, slope) for weight in weights[index]])
                    analytical = np.array([_along(direction, row[position]) for row in rows[index]])
                    if np.allclose(analytical, numerical, rtol, atol):
                        continue
                    if not raise_exception:
                        return False
                    raise GradcheckError(
                        f"gradcheck: Jacobian mismatch for output {index} with respect to input {position}, "
                        f"along\n{direction}\nnumerical: {numerical}\nanalytical: {analytical}"
                    )
    return True


def gradgradcheck(func: Function, inputs: Any, grad_outputs: Any = None, **options: Any) -> bool:
    """Run `gradcheck` on the gradient of `func`, as a function of `inputs` and of `grad_outputs`."""
    arguments = _as_tuple(inputs)
    variables = _variables(arguments)
    if grad_outputs is None:
        random = np.random.default_rng(1)
        outputs = _inexact_outputs(func(*arguments))
        grad_outputs = [wrap(_drawn(output._array, random)).requires_grad_() for output in outputs]

    def gradient(*values: Any) -> list[Tensor]:
        outputs = _inexact_outputs(func(*values[: len(arguments)]))
        found = products.vector_jacobian(outputs, variables, values[len(arguments) :], create_graph=True)
        return products.or_zeros(found, variables)

    return gradcheck(gradient, (*arguments, *_as_tuple(grad_outputs)), **options)


def _as_tuple(values: Any) -> tuple[Any, ...]:
    return tuple(values) if isinstance(values, tuple | list) else (values,)


def _variables(arguments: tuple[Any, ...]) -> list[Tensor]:
    variables = [leaf for leaf in trees.leaves(arguments) if isinstance(leaf, Tensor) and leaf.requires_grad]
    if not variables:
        raise ValueError("gradcheck: expected at least one input that requires grad")
    for array in (variable._array for variable in variables):
        axes = zip(array.shape, array.strides, strict=True)
        if array.size and any(step == 0 and length > 1 for length, step in axes):
            raise RuntimeError("gradcheck: the elements of an input share memory; clone() it first")
    return variables


def _inexact_outputs(result: Any) -> list[Tensor]:
    leaves = trees.leaves(result)
    return [leaf for leaf in leaves if isinstance(leaf, Tensor) and carries_gradient(leaf._array.dtype)]


def _real_outputs(result: Any) -> list[Tensor]:
    outputs: list[Any] = _inexact_outputs(result)
    return [
        part
        for output in outputs
        for part in ([output.real, output.imag] if output.is_complex() else [output])
    ]


def _drawn(like: Array, random: np.random.Generator) -> Array:
    real, imaginary = random.uniform(-1, 1, (2, *like.shape))
    return np.asarray(real + 1j * imaginary if like.dtype.kind == "c" else real, like.dtype)


def _directions(like: Array, random: np.random.Generator | None) -> Iterator[Array]:
    """Yield every unit vector, real and imaginary, or one random vector."""
    if random is not None:
        yield _drawn(like, random)
        return
    for unit in products.unit_vectors(wrap(like)):
        yield unit._array
        if like.dtype.kind == "c":
            yield np.asarray(1j * unit._array)


def _along(direction: Array, gradient: Tensor | None) -> float:
    return 0.0 if gradient is None else np.vdot(direction, gradient._array).real / _UPSTREAM


def _differences(func: Function, arguments: Any, array: Array, direction: Array, eps: float) -> list[Array]:
    original, sides = array.copy(), []
    try:
        for step in (eps, -eps):
            array[...] = original + step * direction
            sides.append([output._array.astype(np.float64) for output in _real_outputs(func(*arguments))])
    finally:
        array[...] = original
    return [(above - below) / (2 * eps) for above, below in zip(*sides, strict=True)]
