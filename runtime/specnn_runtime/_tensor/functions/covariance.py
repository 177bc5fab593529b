"""How variables vary together."""

from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.dispatching import check_values
from specnn_runtime._tensor.functions.complex_numbers import complex
from specnn_runtime._tensor.functions.operands import floating, owning, rounded_once
from specnn_runtime._tensor.functions.shapes import atleast_2d
from specnn_runtime._tensor.tensor import Tensor, as_operand


def _require_weights(weights: Array, name: str, count: int, kinds: str) -> None:
    if weights.shape != (count,) or weights.dtype.kind not in kinds or (weights < 0).any():
        what = "floats" if "f" in kinds else "integers"
        raise RuntimeError(f"cov: {name} must be a vector of {count} {what}, none negative")
    if count and not weights.any():
        raise RuntimeError(f"cov: {name} must not all be zero")


@rounded_once
def cov(
    input: Tensor, *, correction: int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None
) -> Tensor:
    """Return the covariances of the rows. `fweights` repeats observations, and `aweights` weighs them."""
    if as_operand(input).ndim > 2 or input.dtype is dtypes.bool:
        raise RuntimeError(
            f"cov: expected numbers with at most 2 axes, got {input.dtype} {list(input.shape)}"
        )
    rows = atleast_2d(floating(input))
    weights = rows.real.new_ones(rows.shape[1])
    for name, given, kinds in (("fweights", fweights, "iu"), ("aweights", aweights, "f")):
        if given is not None:
            check_values(_require_weights, as_operand(given, name), name, rows.shape[1], kinds)
            weights = weights * given
    total = weights.sum()
    lost = correction if aweights is None else correction * (weights * aweights).sum() / total
    centred = rows - (rows * weights).sum(1, True) / total
    return owning((centred @ (centred * weights).mH / (total - lost).clamp(min=0)).squeeze())


@rounded_once
def corrcoef(input: Tensor) -> Tensor:
    """Return Pearson's correlations of the rows."""
    covariances = cov(input)
    if not covariances.ndim:
        return covariances / covariances
    deviations = covariances.diagonal().real.sqrt()
    result = covariances / deviations.unsqueeze(1) / deviations
    # Rounding may leave them just outside.
    return (
        complex(result.real.clamp(-1, 1), result.imag.clamp(-1, 1))
        if result.is_complex()
        else result.clamp(-1, 1)
    )
