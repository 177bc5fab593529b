"""Checks gradients against finite differences, in float64.

One random direction through all variables costs two calls and exposes any wrong element. Only then is the
direction narrowed, to one variable and by halves to one element, so that the message can name it.
"""

import numpy as np

from specnn_generator.model import Spec
from specnn_generator.trials.case import Arrays, Call, Case, Result, as_array, output_weights
from specnn_generator.trials.comparison import Mismatch, position

_STEP = 1e-6
_TOLERANCE = 1e-5
_ROUNDING = 1e-14  # Of the weighted sum, as a share of its terms.


class _Slopes:
    def __init__(self, case: Case, result: Result, gradients: Arrays) -> None:
        self.case, self.gradients = case, gradients
        self.weights = output_weights(result.outputs)
        self.terms = self._terms(result.outputs)
        self.noise = _ROUNDING * (1 + float(np.abs(self.terms).sum())) / _STEP

    def _terms(self, outputs: list[np.ndarray]) -> np.ndarray:
        pairs = zip(outputs, self.weights, strict=True)
        terms = np.concatenate([[0.0], *(np.ravel(o * w) for o, w in pairs if o.dtype.kind == "f")])
        return np.where(np.isfinite(terms), terms, 0)

    def measured(self, direction: Arrays) -> tuple[float, float]:
        """The slopes just before and just after the example, along `direction`."""

        def slope(step: float) -> float:
            call = Call(self.case, "float64", shifts={name: step * d for name, d in direction.items()})
            return float((self._terms([*map(as_array, call.seeded_forward())]) - self.terms).sum() / step)

        return slope(-_STEP), slope(_STEP)

    def agree(self, direction: Arrays) -> bool:
        products = np.concatenate([np.ravel(self.gradients[name] * d) for name, d in direction.items()])
        error = abs(products.sum() - sum(self.measured(direction)) / 2)
        return bool(np.isfinite(error) and error <= _TOLERANCE * np.linalg.norm(products) + self.noise)


def check_gradients(case: Case, result: Result) -> None:
    """Parameters and the first input must have a gradient. Other inputs are checked if they have one."""
    values = {**case.state, **case.inputs}
    needed = {*case.state, next(iter(case.inputs), None)}
    gradients = {
        name: np.zeros(values[name].shape) if gradient is None else gradient
        for name, gradient in result.gradients.items()
        if gradient is not None or name in needed
    }
    random, slopes = np.random.default_rng(5), _Slopes(case, result, gradients)
    directions = {name: random.standard_normal(gradient.shape) for name, gradient in gradients.items()}
    if not directions or slopes.agree(directions):
        return
    if any(np.isnan(output).any() for output in result.outputs):
        advice = "if the example is outside the module's domain, give it as {shape: [...], range: [0.5, 2]}"
        raise Mismatch(f"the output holds NaN, so it has no slope; {advice}")
    for name, direction in directions.items():
        if slopes.agree({name: direction}):
            continue
        if result.gradients[name] is None:
            advice = "if that is meant, add 'gradients: false' to the example"
            raise Mismatch(f"the output depends on {name}, but {name} gets no gradient; {advice}")
        _blame_element(slopes, name, direction)


def _blame_element(slopes: _Slopes, name: str, direction: np.ndarray) -> None:
    places = np.arange(direction.size).reshape(direction.shape)
    low, high = 0, direction.size
    while high - low > 1:
        middle = (low + high) // 2
        first_half = direction * ((low <= places) & (places < middle))
        low, high = (middle, high) if slopes.agree({name: first_half}) else (low, middle)
    before, after = slopes.measured({name: np.asarray(places == low, np.float64)})
    given = slopes.gradients[name].flat[low]
    # At a corner, such as ReLU's, anything between the two slopes is right, and the rest may be too.
    if abs(before - after) > 0.01 * max(abs(before), abs(after)) + slopes.noise:
        margin = _TOLERANCE * abs(given) + slopes.noise
        if min(before, after) - margin <= given <= max(before, after) + margin:
            rest = direction * (places != low)
            return None if slopes.agree({name: rest}) else _blame_element(slopes, name, rest)
    advice = _advice(slopes.case.spec, name)
    raise Mismatch(
        f"the gradient of {name} at {position(low, direction.shape)} is {given:.8g}, but finite differences "
        f"give {(before + after) / 2:.8g}; {advice}"
    )


def _advice(spec: Spec, name: str) -> str:
    if any(name in formula.trees.derivatives for formula in spec.formulas):
        return f"correct derivatives.{name}"
    if spec.formulas:
        return (
            "if a detach or a step in the formula is meant to do that, add 'gradients: false' to the example"
        )
    if spec.kind == "operator":
        return "correct the operator's backward function"
    return "test the modules and operators that this one uses"
