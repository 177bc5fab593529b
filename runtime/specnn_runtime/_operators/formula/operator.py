"""The operator of a formula: it checks a call, and runs the formula forward and backward."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from specnn_formula.formula import Formula
from specnn_formula.shapes import Extents, Shape, ShapeError, bind
from specnn_formula.tree import walk
from specnn_runtime._native import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.formula.gradients import backward_of, passes_of
from specnn_runtime._operators.formula.plans import Layout, Plan, layouts_of

_Function = TypeVar("_Function", bound=Callable[..., Any])

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))


class FormulaOperator(Operator):
    """An operator whose operands line up by axis name.

    The formula is built and differentiated on first use, so defining one costs next to nothing.
    """

    def __init__(
        self,
        name: str,
        build: Callable[[], Formula],
        inputs: Sequence[str],
        settings: Sequence[str],
        *,
        outputs: Sequence[str] = ("output",),
        parameters: Sequence[str] = (),
        extents: Extents | None = None,
    ) -> None:
        """`parameters` must have the dtype that the other inputs give. `extents` fixes the axes' sizes."""
        super().__init__(self._forward, outputs=(*outputs,), extras=(), mutates=(), view=False, strided=True)
        self.name, self.inputs, self.settings = name, tuple(inputs), tuple(settings)
        self.variadic = self.takes_out = False
        self.backward, self.backward_keywords = self._backward, ("needs", "shapes", *settings)
        self._build, self._parameters, self._extents = build, tuple(parameters), extents
        self.stated_derivatives: dict[str, Callable[..., Any]] = {}
        del self.saves, self.extras

    def derivative_in(self, name: str) -> Callable[[_Function], _Function]:
        """Decorate a function over trees that gives the derivative in an input, instead of the derived one.

        It takes by name whichever inputs and settings it needs, and `output`.
        """
        self._require_known("there is a derivative in", (name,), self.inputs)
        return lambda slope: self.stated_derivatives.setdefault(name, slope)  # type: ignore[return-value]

    @cached_property
    def formula(self) -> Formula:
        return self._build()

    @cached_property
    def saves(self) -> tuple[str, ...]:  # type: ignore[override]
        return passes_of(self.formula).saves

    @cached_property
    def extras(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(passes_of(self.formula).extras.values())

    def bind(self, shapes: Sequence[Shape]) -> tuple[Formula, Extents]:
        """Return the formula for inputs of these shapes, and the sizes of its axes."""
        extents = self._extents or bind(self.formula.operands, dict(zip(self.inputs, shapes, strict=True)))
        for node in walk(self.formula.values) if any(0 in extent for extent in extents.values()) else ():
            if node.op in ("amax", "amin") and (
                empty := [axis for axis in node.payload if 0 in extents[axis]]
            ):
                raise ShapeError(f"{node.op} needs at least one value, but the axis {empty[0]} is empty")
        return self.formula, extents

    def backward_operator(self, needs: tuple[bool, ...], shapes: Any, settings: dict[str, Any]) -> Operator:
        return _backward_operator(self, needs, shapes)

    def _forward(
        self, /, *arrays: Array, out: Array | None = None, recording: bool = False, **settings: Any
    ) -> Any:
        try:
            layouts = layouts_of(arrays)
        except AttributeError:
            name = next(name for name, array in zip(self.inputs, arrays, strict=False) if array is None)
            raise TypeError(f"{self.name}: {name} must be a Tensor or an ndarray, got None") from None
        plan = _forward_plan(self, layouts, recording)
        if out is not None and (out.dtype != plan.dtype or out.shape != plan.shapes[0]):
            out = None
        results = plan.run(arrays, self._numbers(settings) if settings or self.settings else settings, out)
        count = len(self.outputs) + len(self.extras)
        return results[0] if count == 1 else (*results, *[None] * (count - len(results)))

    def _backward(self, /, *arrays: Array, needs: tuple[bool, ...], shapes: Any, **settings: Any) -> Any:
        layouts = layouts_of(arrays)
        positions, plan = _backward_plan(self, needs, shapes, layouts)
        gradients: list[Array | None] = [None] * len(needs)
        if plan:
            results = plan.run(arrays, self._numbers(settings) if settings else settings)
            for position, gradient in zip(positions, results, strict=True):
                gradients[position] = gradient
        return gradients

    def _numbers(self, settings: dict[str, Any]) -> dict[str, float]:
        numbers = {}
        for name in self.settings:
            value = settings.get(name)
            if type(value) is not float and not isinstance(value, int | Real):
                raise TypeError(f"{self.name}: {name} must be a number, got {type(value).__name__}")
            numbers[name] = float(value)
        if len(settings) > len(numbers):
            self._require_known("got the setting", tuple(settings), self.settings)
        return numbers

    def _promoted(self, layouts: Sequence[Layout]) -> np.dtype[Any]:
        """Return the results' dtype. As in torch, an input without axes does not widen one that has some."""
        given = dict(zip(self.inputs, layouts, strict=True))
        inputs = [layout for name, layout in given.items() if name not in self._parameters] or layouts
        floats = [(shape, dtype) for shape, _, dtype, _ in inputs if dtype.kind not in "biu"]
        deciding = [dtype for shape, dtype in floats if shape] or [dtype for _, dtype in floats]
        dtype = max(deciding, key=lambda dtype: dtype.itemsize, default=inputs[0][2])
        if dtype not in _FLOATS or any(dtype.kind == "c" for _, _, dtype, _ in layouts):
            found = ", ".join(f"{dtype} for {name}" for name, (_, _, dtype, _) in given.items())
            raise NotImplementedError(f"{self.name}: expected float32 or float64, got {found}")
        for name in self._parameters:
            if given[name][2] != dtype:
                raise RuntimeError(
                    f"{self.name}: {name} must be {dtype} like the input, got {given[name][2]}"
                )
        return dtype


@lru_cache(maxsize=4096)
def _forward_plan(op: FormulaOperator, layouts: tuple[Layout, ...], recording: bool) -> Plan:
    if len(layouts) != len(op.inputs):
        raise TypeError(f"{op.name}: expected {', '.join(op.inputs)}, got {len(layouts)} inputs")
    dtype = op._promoted(layouts)
    try:
        formula, extents = op.bind([shape for shape, *_ in layouts])
    except ShapeError as error:
        raise RuntimeError(f"{op.name}: {error}") from None
    return Plan(passes_of(formula).forward if recording and op.extras else formula, extents, layouts, dtype)


@lru_cache(maxsize=4096)
def _backward_plan(
    op: FormulaOperator, needs: tuple[bool, ...], shapes: tuple[Shape, ...], layouts: tuple[Layout, ...]
) -> tuple[list[int], Plan | None]:
    """Return the inputs that both need a gradient and have one, and the plan for just those."""
    formula, extents = op.bind(shapes)
    positions = [n for n, name in enumerate(op.inputs) if needs[n] and name in formula.differentiable]
    if not positions:
        return positions, None
    backward = backward_of(formula, tuple(op.inputs[n] for n in positions), reads_extras=True)
    return positions, Plan(backward, extents, layouts, layouts[0][2])


@lru_cache(maxsize=1024)
def _backward_operator(op: FormulaOperator, needs: tuple[bool, ...], shapes: tuple[Shape, ...]) -> Operator:
    formula, extents = op.bind(shapes)
    wanted = tuple(name for name, needed in zip(op.inputs, needs, strict=True) if needed)
    backward = backward_of(formula, wanted, reads_extras=False)
    return FormulaOperator(
        f"{op.name}_backward",
        lambda: backward,
        [*backward.operands],
        op.settings,
        outputs=[*backward.results],
        extents=extents,
    )
