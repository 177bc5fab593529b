"""Checks of formulas: their kernels against NumPy, on axes that cannot be taken for each other."""

import itertools
from collections import defaultdict
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np

from specnn_formula import interpreter
from specnn_generator.model import ExampleTensor, Formula
from specnn_generator.trials.case import Arrays, Call, Case, Result, as_array
from specnn_generator.trials.comparison import require_same
from specnn_runtime.kit import Array, dispatch


def check_against_numpy(case: Case) -> None:
    """Compare each formula that the call runs, on the very operands that it gets."""
    target = case.subject.target
    generated = getattr(target, "forward", target).__globals__
    formulas = {id(generated[formula.name]): formula for formula in case.spec.formulas}

    def compared(operator: Any, *operands: Any, **keywords: Any) -> Any:
        if (formula := formulas.get(id(operator))) is None:
            return dispatch(operator, *operands, **keywords)
        arrays = [np.array(as_array(o) if hasattr(o, "detach") else o, np.float64) for o in operands]
        expected = _interpreted(formula, dict(zip(formula.trees.operands, arrays, strict=True)), keywords)
        result = dispatch(operator, *operands, **keywords)
        require_same(Result([as_array(result)], {}, {}), Result([expected], {}, {}), "compiled", "in NumPy")
        return result

    with mock.patch.dict(generated, dispatch=compared):
        Call(case, "float64").seeded_forward()


def _interpreted(formula: Formula, arrays: Arrays, settings: dict[str, Any]) -> Array:
    if formula.named:
        return interpreter.evaluate(formula.trees, settings | arrays)[0]
    rank = max((array.ndim for name, array in arrays.items() if name not in formula.along), default=0)
    for name, axis in formula.along.items():
        single = arrays[name].size == 1
        arrays[name] = arrays[name].reshape(() if single else (-1,) + (1,) * (rank - 1 - axis % rank))
    [value] = interpreter.run(formula.trees.values, settings | arrays, np.float64)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    return np.broadcast_to(value, shape).astype(np.float64)


def with_distinct_sizes(case: Case) -> Case | None:
    """The example with a size of its own for each axis, and the options that size those axes to match."""
    spec, example = case.spec, case.example
    if not any(formula.named for formula in spec.formulas):
        return None
    whole = {option.name for option in spec.options if "int" in option.types}
    # An axis goes by the name of the option that sizes it. One that is sized in another way must stay.
    option_of, fixed = {name: name for name in whole}, set()
    for state in spec.state:
        axes, sizes = state.axes or (), state.sizes or ()
        for axis, size in zip(axes, sizes if len(sizes) == len(axes) else [""] * len(axes), strict=True):
            if size not in whole or option_of.setdefault(axis, size) != size:
                fixed |= {axis, size}
    fixed |= {option_of[axis] for axis in fixed if axis in option_of}
    chosen: defaultdict[tuple[str, int], int] = defaultdict(itertools.count(2).__next__)

    def resized(axis: str, place: int, size: int) -> int:
        name = option_of.get(axis, axis)
        return size if name in fixed or axis.isdigit() else chosen[name, place]

    inputs = dict(example.inputs)
    for input in spec.inputs:
        given = inputs.get(input.name)
        if isinstance(given, ExampleTensor):
            if given.shape is None or input.axes is None:
                return None
            spare = len(given.shape) - len(input.axes) + 1
            places = [(a, n) for a in input.axes for n in range(spare if a.startswith("*") else 1)]
            shape = (resized(*place, size) for place, size in zip(places, given.shape, strict=False))
            inputs[input.name] = replace(given, shape=tuple(shape))
    axes_named = {a for owner in (*spec.inputs, *spec.state) for a in getattr(owner, "axes", None) or ()}
    sizing = sorted({option_of[axis] for axis in axes_named if axis in option_of} - fixed)
    options = {**example.options, **{name: chosen[name, 0] for name in sizing}}
    return replace(case, example=replace(example, inputs=inputs, options=options))
