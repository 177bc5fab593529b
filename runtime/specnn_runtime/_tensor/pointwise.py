"""The operator behind each entry of `specs/functions`. Its gradients are operators of the same class."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from specnn_formula.derivatives import Seed, gradients
from specnn_formula.formula import Formula, Result
from specnn_formula.tree import Node, Value, as_node, call, substitute, variable
from specnn_runtime._native import Array
from specnn_runtime._operators.contract import Operator, Rule, parameters_of
from specnn_runtime._operators.formula.arrays import ArrayFormula
from specnn_runtime._operators.formula.pointwise import PointwiseOperator
from specnn_runtime._operators.large.copying import zeros
from specnn_runtime._tensor.dispatching import dispatch
from specnn_runtime._tensor.tensor import Tensor, wrap

_Function = TypeVar("_Function", bound=Callable[..., Value])

# NumPy computes these in float32 for narrower floats.
_ARITHMETIC = frozenset({"add", "sub", "mul", "div", "neg"})
_ZERO, _ONE = as_node(0), as_node(1)
# What a spec's `takes` allows, in NumPy's letters for kinds of dtype.
_KINDS = {"all": "buifcV", "numbers": "uifcV", "real": "buifV", "integers": "bui", "floats": "fV"}


def pointwise(
    name: str, *, takes: str = "all", differentiable: bool = True, takes_half: bool = False
) -> Callable[[Callable[..., Value]], PointwiseFunction]:
    """Turn a function over trees into an operator, whose inputs broadcast and have one dtype."""

    def define(value: Callable[..., Value]) -> PointwiseFunction:
        op = PointwiseFunction(name, parameters_of(value)[0], lambda: _traced(value), _KINDS[takes], True)
        op.takes_half = takes_half
        if not differentiable:
            op.backward = None
        return op

    return define


def _traced(function: Callable[..., Value]) -> Node:
    return as_node(function(*map(variable, parameters_of(function)[0])))


class PointwiseFunction(Operator):
    """Trees are built and differentiated on first use, so defining one costs next to nothing."""

    def __init__(
        self, name: str, inputs: Sequence[str], value: Callable[[], Node], kinds: str, steady: bool
    ) -> None:
        self._value = value
        self._variants: dict[str, Callable[..., Value]] = {}
        self._stated: dict[str, Callable[..., Value]] = {}
        self._arrays = ArrayFormula(name, inputs, self._tree, kinds=kinds, steady=steady)
        super().__init__(
            self._arrays.run, outputs=("output",), extras=(), mutates=(), view=False, strided=True
        )
        self.name, self.inputs, self.variadic, self.complex = name, tuple(inputs), False, "conjugates"
        self.backward, self.narrowed = self._backward, self._narrowed
        self._wanted = (True,) * len(inputs)
        self._by_wanted: dict[tuple[bool, ...], PointwiseFunction] = {}
        self._by_input: dict[str, _Gradient] = {}
        del self.saves, self.derivative

    def derivative_in(self, name: str) -> Callable[[_Function], _Function]:
        """Decorate the derivative in an input, which takes by name the inputs it needs, and `output`."""
        return lambda slope: self._stated.setdefault(name, slope)  # type: ignore[return-value]

    def variant(self, name: str) -> Callable[[_Function], _Function]:
        """Decorate the formula for "integers", for "complex" numbers, or for the "kernel"."""
        return lambda value: self._variants.setdefault(name, value)  # type: ignore[return-value]

    @property
    def kernel(self) -> PointwiseOperator | None:
        return self._arrays.kernel

    @cached_property
    def rounds_once(self) -> bool:
        root = self._tree("floats")
        return root.op in _ARITHMETIC and all(arg.op == "variable" for arg in root.args)

    def forward_in_half(self, arrays: Sequence[Array], dtype: Any, settings: dict[str, Any]) -> Array | None:
        if self.kernel is None or dtype.kind not in self._arrays.kinds:
            return None
        return self.kernel.forward_in_half(arrays, dtype, settings)

    def _tree(self, variant: str) -> Node:
        return _traced(self._variants[variant]) if variant in self._variants else self._value()

    # As a step of another function's tree.

    def of(self, *values: Value) -> Node:
        if self._stated:
            return call("foreign", *values, payload=self)
        return substitute([self._value()], self._bound(values))[0]

    def on_arrays(self) -> Callable[..., Array]:
        return lambda *values: self.forward(*map(np.asarray, values))

    def slopes(self, result: Node, *args: Node) -> list[Node | None]:
        derived = gradients([Seed(self._value(), frozenset(), _ONE)], [*map(variable, self.inputs)])
        slopes = [
            _traced(self._stated[name]) if name in self._stated else slope
            for name, slope in zip(self.inputs, derived, strict=True)
        ]
        bound = substitute(slopes, {**self._bound(args), variable("output"): result})
        return [None if slope is _ZERO else slope for slope in bound]

    def _bound(self, values: Sequence[Value]) -> dict[Node, Node]:
        return {variable(name): as_node(value) for name, value in zip(self.inputs, values, strict=True)}

    # Gradients.

    def _narrowed(self, edges: Sequence[Any]) -> Operator:
        """Return a copy that saves only what the gradients of these edges read."""
        wanted = tuple([edge is not None for edge in edges])
        if wanted not in self._by_wanted:
            narrow = copy.copy(self)
            for name in ("saves", "derivative", "_gradients"):
                vars(narrow).pop(name, None)
            narrow._wanted, narrow.backward = wanted, narrow._backward
            self._by_wanted[wanted] = narrow
        return self._by_wanted[wanted]

    def _gradient(self, name: str) -> _Gradient:
        if name not in self._by_input:
            slope = _traced(self._stated[name]) if name in self._stated else ...
            stated = {} if slope is ... else {name: None if slope is _ZERO else slope}
            formula = Formula(
                dict.fromkeys(self.inputs, ()), (), {"output": Result((), self._value())}, stated
            )
            self._by_input[name] = _Gradient(f"{self.name}_backward", formula.backward([name]))
        return self._by_input[name]

    @cached_property
    def _gradients(self) -> list[_Gradient | None]:
        pairs = zip(self.inputs, self._wanted, strict=True)
        return [self._gradient(name) if wanted else None for name, wanted in pairs]

    @cached_property
    def saves(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple({read: None for gradient in self._gradients if gradient for read in gradient.reads})

    def _backward(self, grad: Array, *saved: Array) -> list[Array | None]:
        values = dict(zip(self.saves, saved, strict=True))
        return [gradient.on_arrays(grad, values) if gradient else None for gradient in self._gradients]

    @cached_property
    def derivative(self) -> Rule:  # type: ignore[override]
        def rule(grad: Tensor, *saved: Tensor, needs: tuple[bool, ...]) -> list[Tensor | None]:
            values = dict(zip(self.saves, saved, strict=True))
            return [
                gradient.on_tensors(grad, values) if gradient and needed else None
                for gradient, needed in zip(self._gradients, needs, strict=True)
            ]

        return Rule(rule, self.saves, ("needs",))


class _Gradient:
    """The gradient of one input, from that of the output and from the saved values that it `reads`.

    Derivatives are those of real numbers, so a complex gradient is conjugated on the way in and out.
    """

    def __init__(self, name: str, backward: Formula) -> None:
        incoming, *self.reads = backward.operands
        [tree] = backward.values
        self.is_zero, self.is_identity = tree is _ZERO, tree is variable(incoming)
        # By position, since one of them may be called `output`, as the gradient's own result is.
        names = [f"operand{position}" for position in range(len(backward.operands))]
        renaming = dict(zip(map(variable, backward.operands), map(variable, names), strict=True))
        self.op = PointwiseFunction(
            name, names, lambda: substitute([tree], renaming)[0], _KINDS["all"], False
        )

    def on_arrays(self, grad: Array, saved: dict[str, Array]) -> Array:
        if self.is_identity:
            return grad
        if self.is_zero:
            return zeros(grad.shape, grad.dtype)
        read = map(saved.get, self.reads)
        if grad.dtype.kind == "c":
            return self.op.forward(np.asarray(grad.conj()), *read).conj()
        return self.op.forward(grad, *read)

    def on_tensors(self, grad: Tensor, saved: dict[str, Tensor]) -> Tensor:
        if self.is_identity:
            return grad
        if self.is_zero:
            return wrap(zeros(grad._array.shape, grad._array.dtype))
        return dispatch(self.op, grad.conj(), *map(saved.get, self.reads)).conj()
