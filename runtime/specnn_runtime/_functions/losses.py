"""What the losses' specs share: reductions, weights and checks on values."""

import math
import warnings

import numpy as np

from specnn_runtime._tensor import Tensor, as_operand


def chosen_reduction(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """Return `reduction`, unless one of the two flags that it replaced is given."""
    if size_average is None and reduce is None:
        return reduction
    averaged, combined = (flag is None or flag for flag in (size_average, reduce))
    chosen = ("mean" if averaged else "sum") if combined else "none"
    warnings.warn(f"size_average and reduce are deprecated; pass reduction={chosen!r}", stacklevel=3)
    return chosen


def reduced(terms: Tensor, reduction: str, weight: Tensor | None = None) -> Tensor:
    """Keep, average or add the terms, each times its weight."""
    if weight is not None:
        terms = terms * weight
    if reduction == "none":
        return terms
    return terms.mean() if reduction == "mean" else terms.sum()


def reduced_by_weight(terms: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    """Like `reduced`, but a mean divides by the total weight."""
    if weight is not None and reduction == "mean":
        return reduced(terms, "sum", weight) / weight.sum()
    return reduced(terms, reduction, weight)


def is_complex(value: object) -> bool:
    return isinstance(value, complex)


def broadcasts_to(tensor: Tensor, like: Tensor) -> bool:
    """Return whether `tensor` broadcasts to the shape of `like`."""
    sizes = zip(reversed(tensor.shape), reversed(like.shape), strict=False)
    return tensor.ndim <= like.ndim and all(size in (1, wanted) for size, wanted in sizes)


def lies_within(tensor: Tensor, low: float, high: float) -> bool:
    """Return whether every element is in the range. NaN is not."""
    values = as_operand(tensor, "input")._read_out("a check on the range of a loss's input")
    return not values.size or bool(low <= values.min() and values.max() <= high)


def variances_for(input: Tensor, var: Tensor | float) -> Tensor:
    """Return `var` as a tensor that broadcasts against `input`."""
    if isinstance(var, int | float):
        variances = Tensor._wrap(np.full((), var, np.float64))
    else:
        variances = as_operand(var, "var")
        differing = [mine for mine, its in zip(variances.shape, input.shape, strict=False) if mine != its]
        if variances.ndim < input.ndim and variances.shape == input.shape[:-1]:
            variances = variances.unsqueeze(-1)
        elif variances.ndim != input.ndim or differing not in ([], [1]):
            raise ValueError(
                f"gaussian_nll_loss: var must have shape {list(input.shape)}, or that with its last axis "
                f"missing or one axis of size 1, got {list(variances.shape)}"
            )
    if (variances._read_out("gaussian_nll_loss's check on var") < 0).any():
        raise ValueError("gaussian_nll_loss: var must not be negative")
    return variances


def class_axis_of_probabilities(
    input: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int
) -> int:
    """Check a cross entropy whose target has the input's shape, and return the axis of the classes."""
    if not target.is_floating_point():
        raise RuntimeError(
            f"cross_entropy: a target of the input's shape holds probabilities and must be floating point, "
            f"got {target.dtype}"
        )
    if ignore_index >= 0:
        raise RuntimeError(f"cross_entropy: ignore_index needs a target of class indices, got {ignore_index}")
    if input.ndim == 0:
        raise IndexError("cross_entropy: input must have an axis of classes, got a tensor without axes")
    axis = min(1, input.ndim - 1)
    if weight is not None and weight.shape != (input.shape[axis],):
        raise RuntimeError(
            f"cross_entropy: weight must have shape [{input.shape[axis]}], got {list(weight.shape)}"
        )
    return axis


def soft_nll(
    log_probs: Tensor, target: Tensor, weight: Tensor | None, reduction: str, label_smoothing: float
) -> Tensor:
    """Return the cross entropy between target probabilities and log probabilities."""
    axis = min(1, log_probs.ndim - 1)
    classes = log_probs.shape[axis]
    if label_smoothing > 0:
        target = target * (1 - label_smoothing) + label_smoothing / max(classes, 1)
    if weight is not None:
        target = target * weight.reshape(classes, *[1] * (log_probs.ndim - 2))
    loss = reduced(-(log_probs * target).sum(axis), reduction)
    return loss if classes or reduction != "mean" else loss * math.nan
