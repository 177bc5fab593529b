"""Formulas without reductions, whose operands broadcast by position as in torch."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from specnn_formula.formula import UNIT, Axes, Formula, Result, tensor
from specnn_formula.shapes import Extents, Shape, ShapeError
from specnn_formula.tree import substitute, variable
from specnn_runtime._native import Array
from specnn_runtime._operators.formula.operator import FormulaOperator
from specnn_runtime._operators.formula.plans import Layout, Plan, layouts_of
from specnn_runtime._operators.kinds import NumpyDtype


class PointwiseOperator(FormulaOperator):
    """Its own formula has no axes. Each way of broadcasting gets a copy whose axes have names."""

    def __init__(
        self,
        name: str,
        build: Callable[[], Formula],
        inputs: Sequence[str],
        settings: Sequence[str],
        *,
        parameters: Sequence[str] = (),
        along: Mapping[str, int] | None = None,
    ) -> None:
        """An input in `along` holds one value, or one for each position on that axis of the output."""
        super().__init__(name, build, inputs, settings, parameters=parameters)
        self.takes_out, self.takes_recording, self.along = True, False, dict(along or {})

    def forward_in_half(
        self, arrays: Sequence[Array], dtype: NumpyDtype, settings: dict[str, Any]
    ) -> Array | None:
        plan = _half_plan(self, layouts_of(arrays), dtype)
        return None if plan is None else plan.run(arrays, self._numbers(settings))[0]

    def bind(self, shapes: Sequence[Shape]) -> tuple[Formula, Extents]:
        given = dict(zip(self.inputs, shapes, strict=True))
        free = {name: shape for name, shape in given.items() if name not in self.along}
        try:
            whole = np.broadcast_shapes(*free.values())
        except ValueError:
            found = " and ".join(f"{name} {list(shape)}" for name, shape in free.items())
            raise ShapeError(f"expected shapes that broadcast, got {found}") from None
        extents: Extents = {f"d{axis}": (size,) for axis, size in enumerate(whole)}
        axes = [
            _trailing(shape, extents) if name in free else _along(name, shape, self.along[name], whole)
            for name, shape in given.items()
        ]
        return _with_axes(self.formula, tuple(axes), tuple(extents)), extents


@lru_cache(maxsize=1024)
def _half_plan(op: PointwiseOperator, layouts: tuple[Layout, ...], dtype: NumpyDtype) -> Plan | None:
    """Return None for a call that is wrong, so that the usual way reports it."""
    if len(layouts) != len(op.inputs) or any(
        own.kind == "c" or own == np.float64 for _, _, own, _ in layouts
    ):
        return None
    try:
        return Plan(*op.bind([shape for shape, *_ in layouts]), layouts, dtype)
    except ShapeError:
        return None


def _trailing(shape: Shape, extents: Extents) -> Axes:
    names = [*extents][len(extents) - len(shape) :]
    return tuple(name if extents[name] == (size,) else UNIT for name, size in zip(names, shape, strict=True))


def _along(name: str, shape: Shape, axis: int, whole: Shape) -> Axes:
    size = whole[axis] if -len(whole) <= axis < len(whole) else 1
    if shape in ((), (1,)):
        return (UNIT,) * len(shape)
    if shape != (size,):
        places = "channels" if axis == 1 else f"positions on axis {axis}"
        raise ShapeError(
            f"{name} must hold one value, or one for each of the {size} {places} "
            f"of an input of shape {list(whole)}, got shape {list(shape)}"
        )
    return (f"d{axis % len(whole)}",)


@lru_cache(maxsize=4096)
def _with_axes(formula: Formula, operand_axes: tuple[Axes, ...], axes: Axes) -> Formula:
    operands = dict(zip(formula.operands, operand_axes, strict=True))
    arrays = operands | dict.fromkeys(formula.results, axes)
    named = {variable(name): tensor(name, own) for name, own in arrays.items()}
    return Formula(
        operands,
        formula.settings,
        {name: Result(axes, *substitute([result.value], named)) for name, result in formula.results.items()},
        {
            name: None if slope is None else substitute([slope], named)[0]
            for name, slope in formula.derivatives.items()
        },
    )
