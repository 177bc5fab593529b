"""Checks second derivatives against finite differences of the first, in float64."""

import numpy as np

import specnn
from specnn_generator.trials.case import Arrays, Call, Case, as_array, output_weights
from specnn_generator.trials.comparison import Mismatch
from specnn_generator.trials.references import Unavailable

_STEP = 1e-6
_TOLERANCE = 1e-5
_ROUNDING = 1e-13  # Of the weighted gradients' sum, as a share of its terms.


def _weighted_gradients(call: Call, *, create_graph: bool) -> dict[str, specnn.Tensor]:
    """Squaring the outputs makes the gradient that comes in depend on the variables too."""
    outputs = [output for output in call.seeded_forward() if output.requires_grad]
    if not outputs:
        return {}
    weights = map(specnn.from_numpy, output_weights(outputs))
    losses = [(w * (output + output * output)).sum() for output, w in zip(outputs, weights, strict=True)]
    found = specnn.autograd.grad(
        losses, [*call.leaves.values()], create_graph=create_graph, allow_unused=True
    )
    random = np.random.default_rng(6)
    return {
        name: gradient * specnn.from_numpy(np.asarray(random.standard_normal(tuple(gradient.shape))))
        for name, gradient in zip(call.leaves, found, strict=True)
        if gradient is not None
    }


def check_second_order(case: Case) -> None:
    def terms_at(shifts: Arrays) -> np.ndarray:
        gradients = _weighted_gradients(Call(case, "float64", shifts=shifts), create_graph=False)
        return np.concatenate([[0.0], *(as_array(gradient).ravel() for gradient in gradients.values())])

    call, random = Call(case, "float64"), np.random.default_rng(7)
    first, here = _weighted_gradients(call, create_graph=True), terms_at({})
    if not np.isfinite(here).all():
        raise Unavailable("an example's gradients are not finite")
    totals = [gradient.sum() for gradient in first.values() if gradient.requires_grad]
    leaves = [call.leaves[name] for name in first]
    second = specnn.autograd.grad(totals, leaves, allow_unused=True) if totals else [None] * len(leaves)
    noise = _ROUNDING * (1 + np.abs(here).sum()) / _STEP
    for name, leaf, gradient in zip(first, leaves, second, strict=True):
        direction = np.asarray(random.standard_normal(tuple(leaf.shape)))
        before, after = ((terms_at({name: step * direction}) - here) / step for step in (-_STEP, _STEP))
        given = 0.0 if gradient is None else float((as_array(gradient) * direction).sum())
        measured = (before + after) / 2
        if abs(given - measured.sum()) <= _TOLERANCE * np.linalg.norm(measured) + noise:
            continue
        if np.linalg.norm(before - after) > 0.01 * np.linalg.norm(measured) + noise:
            raise Unavailable("an example lies at a corner")
        raise Mismatch(
            f"along a random change of {name}, the gradients change by {given:.8g}, but by "
            f"{measured.sum():.8g} in finite differences; check 'derivatives' and any detach"
        )
