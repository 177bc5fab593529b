"""Operators made from a formula and its derivatives."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from specnn_runtime._kernels.elementwise import (
    Formula,
    Grid,
    Signature,
    backward_kernel,
    forward_kernel,
    grid_for,
)
from specnn_runtime._kernels.layouts import Shape, broadcast_steps
from specnn_runtime._native import Array, Kernel, empty, launch
from specnn_runtime._native.locks import computed_once
from specnn_runtime._operators.contract import Operator
from specnn_runtime._operators.large.copying import contiguous
from specnn_runtime._operators.tensor.gradients import sum_to_shape

Helper = Callable[..., Any]

_FLOATS = (np.dtype(np.float32), np.dtype(np.float64))
# Stands in for an array that backward does not read.
_UNREAD = {dtype: np.empty(0, dtype) for dtype in _FLOATS}


class Elementwise(Operator):
    """An operator whose every output element is a formula of the matching input elements."""

    def __init__(
        self,
        name: str,
        value: Helper,
        derivatives: Mapping[str, Helper | None],
        inputs: tuple[str, ...],
        channel_parameters: tuple[str, ...],
        settings: tuple[str, ...],
    ) -> None:
        super().__init__(self._forward, outputs=("output",), extras=(), mutates=(), view=False, strided=False)
        self.name, self.inputs, self.settings = name, inputs + channel_parameters, settings
        self.variadic, self.strided_gradients = False, True
        self._value, self._arguments = value, _parameters(value)
        self._channel_parameters = channel_parameters
        self._require_known("the value uses", self._arguments, self.inputs + settings)
        self._require_known("there is a derivative in", tuple(derivatives), self.inputs)

        self._derivatives = {n: f for n, of in enumerate(self.inputs) if (f := derivatives.get(of))}
        used = {argument for function in self._derivatives.values() for argument in _parameters(function)}
        self._require_known("a derivative uses", tuple(used), self.inputs + self.outputs + settings)
        self._backward_arrays = self.inputs + (self.outputs if "output" in used else ())
        self._backward_kernels: dict[tuple[bool, ...], tuple[list[int], Kernel]] = {}
        self._saved_positions = [n for n, array in enumerate(self._backward_arrays) if array in used]
        if self._derivatives:
            self.backward = self._backward
            self.saves = tuple(self._backward_arrays[n] for n in self._saved_positions)
            self.backward_keywords = ("needs", "shapes", *settings)

    @computed_once
    def _forward_kernel(self) -> Kernel:
        return forward_kernel(self._formula(self._value, self.inputs), self._signature(self.inputs))

    def _signature(self, arrays: tuple[str, ...]) -> Signature:
        return Signature(len(arrays), len(self.settings), len(self.inputs) > 1)

    def _formula(self, function: Helper, arrays: tuple[str, ...]) -> Formula:
        return Formula(function, tuple(map((arrays + self.settings).index, _parameters(function))))

    def _forward(self, /, *arrays: Array, out: Array | None = None, **settings: Any) -> Array:
        if len(arrays) != len(self.inputs):
            raise TypeError(f"{self.name}: expected {', '.join(self.inputs)}, got {len(arrays)} inputs")
        # Plain loops: this is most of the time of a small call.
        flat, shapes, mixed = [], [], False
        for array in arrays:
            if array is None:
                raise TypeError(
                    f"{self.name}: {self.inputs[len(flat)]} must be a Tensor or an ndarray, got None"
                )
            flat.append(array.ravel())
            shapes.append(array.shape)
            mixed = mixed or array.dtype is not arrays[0].dtype
        dtype = arrays[0].dtype
        if mixed or dtype not in _FLOATS:
            dtype = self._promoted(arrays)
            flat = [array.astype(dtype, copy=False) for array in flat]
        numbers = self._numbers(settings) if settings or self.settings else ()
        shape, grid, expansions = _plan(self, tuple(shapes))
        if expansions:
            flat = _expanded(flat, expansions, shape)
        if out is None or out.dtype != dtype or out.shape != shape:
            out = empty(shape, dtype)
        launch(self._forward_kernel, grid.items, grid.table, out.ravel(), *flat, *numbers, work=out.size)
        return out

    def _backward(
        self,
        gradient: Array,
        /,
        *saved: Array,
        needs: tuple[bool, ...],
        shapes: tuple[Shape, ...],
        **settings: Any,
    ) -> Any:
        wanted, kernel = self._backward_kernels.get(needs) or self._backward_kernel(needs)
        gradients: list[Array | None] = [None] * len(shapes)
        if wanted:
            dtype, flat = gradient.dtype, [_UNREAD[gradient.dtype]] * len(self._backward_arrays)
            shape, grid, expansions = _plan(self, shapes, len(flat) > len(shapes))
            for position, array in zip(self._saved_positions, saved, strict=True):
                flat[position] = array.astype(dtype, copy=False).ravel()
            if expansions:
                flat = _expanded(flat, expansions, shape)
            terms = [empty((gradient.size if grid.runs[n][2] else grid.items,), dtype) for n in wanted]
            numbers = self._numbers(settings) if settings else ()
            incoming = self._incoming(gradient)
            launch(kernel, grid.items, grid.table, incoming, *terms, *flat, *numbers, work=gradient.size)
            for n, term in zip(wanted, terms, strict=True):
                total = (
                    sum_to_shape(term.reshape(shape), expansions[n]) if expansions else _total(term, grid, n)
                )
                gradients[n] = total.reshape(shapes[n])
        return gradients[0] if len(gradients) == 1 else tuple(gradients)

    def _incoming(self, gradient: Array) -> Array:
        if gradient.flags.carray:
            return gradient.ravel()
        # The sum or the mean of a loss sends one number to every term.
        if len(self.inputs) > 1 and gradient.size and not any(gradient.strides):
            return np.array([gradient.item(0)], gradient.dtype)
        return contiguous(gradient).ravel()

    def _backward_kernel(self, needs: tuple[bool, ...]) -> tuple[list[int], Kernel]:
        """Return the inputs that both need a gradient and have one, and the kernel for just those."""
        arrays = self._backward_arrays
        formulas = {n: self._formula(f, arrays) for n, f in self._derivatives.items() if needs[n]}
        self._backward_kernels[needs] = [*formulas], backward_kernel(formulas, self._signature(arrays))
        return self._backward_kernels[needs]

    def _numbers(self, settings: dict[str, Any]) -> list[float]:
        numbers = []
        for name in self.settings:
            value = settings.get(name)
            if type(value) is not float and not isinstance(value, int | Real):
                raise TypeError(f"{self.name}: {name} must be a number, got {type(value).__name__}")
            numbers.append(float(value))
        if len(settings) > len(numbers):
            self._require_known("got the setting", tuple(settings), self.settings)
        return numbers

    def _promoted(self, arrays: Sequence[Array]) -> np.dtype[Any]:
        """Return the output's dtype. As in torch, an input without axes does not widen one that has some."""
        count = len(arrays) - len(self._channel_parameters)
        floats = [array for array in arrays[:count] if array.dtype.kind in "fc"]
        deciding = [array for array in floats if array.ndim] or floats or arrays[:1]
        dtype = np.result_type(*[array.dtype for array in deciding])
        if dtype not in _FLOATS or any(array.dtype.kind == "c" for array in arrays):
            found = ", ".join(f"{a.dtype} for {name}" for name, a in zip(self.inputs, arrays, strict=True))
            raise NotImplementedError(f"{self.name}: expected float32 or float64, got {found}")
        for name, parameter in zip(self._channel_parameters, arrays[count:], strict=True):
            if parameter.dtype != dtype:
                raise RuntimeError(
                    f"{self.name}: {name} must be {dtype} like the input, got {parameter.dtype}"
                )
        return dtype

    def _aligned(self, shapes: tuple[Shape, ...]) -> tuple[Shape, tuple[Shape, ...]]:
        """Return the output's shape, and shapes under which the inputs and parameters broadcast to it."""
        count = len(shapes) - len(self._channel_parameters)
        aligned = list(shapes[:count])
        try:
            shape = np.broadcast_shapes(*aligned)
        except ValueError:
            found = " and ".join(
                f"{name} {list(own)}" for name, own in zip(self.inputs, aligned, strict=False)
            )
            raise RuntimeError(f"{self.name}: expected shapes that broadcast, got {found}") from None
        channels = shape[1] if len(shape) > 1 else 1
        for name, own in zip(self._channel_parameters, shapes[count:], strict=True):
            if own not in ((), (1,), (channels,)):
                raise RuntimeError(
                    f"{self.name}: {name} must hold one value, or one for each of the {channels} channels "
                    f"of an input of shape {list(shape)}, got shape {list(own)}"
                )
            aligned.append(() if math.prod(own) == 1 else own + (1,) * (len(shape) - 2))
        return shape, tuple(aligned)


def elementwise(
    name: str,
    value: Helper,
    derivatives: Mapping[str, Helper | None],
    *,
    inputs: Sequence[str] = ("input",),
    channel_parameters: Sequence[str] = (),
    settings: Sequence[str] = (),
) -> Operator:
    """Build an operator from helpers over vectors. Its kernels are compiled on first use.

    Args:
        name: What error messages call it.
        value: The formula. Like each derivative, it takes by name whichever arguments it needs.
        derivatives: The derivative in each input and parameter that has a gradient. One may also take
            `output`; exactly what they take is saved. One that gives a mask passes the gradient under it.
        inputs: Arrays that broadcast together.
        channel_parameters: Arrays with one value, or one for each position on axis 1.
        settings: Numbers, passed by keyword.
    """
    return Elementwise(name, value, derivatives, tuple(inputs), tuple(channel_parameters), tuple(settings))


def _parameters(function: Any) -> tuple[str, ...]:
    return tuple(inspect.getargs(function.py_func.__code__).args)


@lru_cache(maxsize=4096)
def _plan(
    op: Elementwise, shapes: tuple[Shape, ...], with_output: bool = False
) -> tuple[Shape, Grid, tuple[Shape, ...]]:
    """Return the output's shape, the grid, and the arrays' shapes if they have to be expanded first."""
    shape, aligned = op._aligned(shapes)
    aligned += (shape,) * with_output
    if math.prod(shape) and (grid := grid_for(shape, [broadcast_steps(shape, own) for own in aligned])):
        return shape, grid, ()
    whole = grid_for((math.prod(shape),), [(1,)] * len(aligned))
    assert whole is not None
    return shape, whole, aligned


def _expanded(arrays: Sequence[Array], shapes: Sequence[Shape], shape: Shape) -> list[Array]:
    return [
        contiguous(np.broadcast_to(array.reshape(own), shape)).ravel() if array.size else array
        for array, own in zip(arrays, shapes, strict=True)
    ]


def _total(terms: Array, grid: Grid, position: int) -> Array:
    """Sum what the backward kernel left for one array over the axes along which that array repeats."""
    runs = grid.runs[position]
    if all(runs):
        return terms
    own = tuple(extent if kept else 1 for extent, kept in zip(grid.extents, runs, strict=True))
    return sum_to_shape(terms.reshape(*grid.extents[:2], -1), own)
