"""A generated module's forward and backward passes, as pure functions of arrays.

A custom op can save only tensors whose shapes are known in advance, which an operator's extras are not. So
backward gets just the forward's arguments. It runs the forward again, unless that was one operator whose
backward reads nothing but inputs.
"""

import copy
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._nn.module import Module
from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor import Tensor, dispatch, enable_grad, tracing
from specnn_runtime._tensor.autograd import grad

_MOST_SHORTCUTS = 256
BARE_MODULE: Mapping[str, Any] = vars(Module())


def encode_settings(values: Mapping[str, Any]) -> str:
    """A module's mode, options and attributes as text, which is one constant to `torch.compile`."""
    return json.dumps(values, default=np.generic.item)


@functools.lru_cache(maxsize=1024)
def _decoded(settings: str) -> dict[str, Any]:
    return {name: _with_tuples(value) for name, value in json.loads(settings).items()}


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


class _Shortcut(NamedTuple):
    operator: Operator
    places: list[int | None]  # Of the operator's inputs among the pass's arguments.
    settings: dict[str, Any]


class _Listener:
    """Refuses side effects that the generator could not see, and notes the steps of a pass."""

    def __init__(self, name: str, arguments: Sequence[Any]) -> None:
        self.name, self.arguments = name, arguments
        self.steps: list[tuple[Operator, tuple[Any, ...], dict[str, Any], Any]] = []
        self.depends_on_values = False

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        if op.random or "generator" in settings:
            raise self._refusal(op, "draws random numbers")
        self.steps.append((op, inputs, settings, result))

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        if op.mutates:
            raise self._refusal(op, "mutates state")
        # The arguments are torch's own memory, which the custom op has promised not to change.
        target = into._array if isinstance(into, Tensor) else into
        if any(isinstance(a, np.ndarray) and np.may_share_memory(a, target) for a in self.arguments):
            raise self._refusal(op, "would overwrite an input, a parameter or a buffer")

    def _refusal(self, op: Operator, effect: str) -> RuntimeError:
        return RuntimeError(f"{self.name}: the torch target cannot run {op.name}, which {effect}")

    def read_out(self, tensor: Any, how: str) -> None:
        self.depends_on_values = True

    def shortcut(self, arguments: Sequence[Any], output: Any) -> _Shortcut | None:
        if len(self.steps) != 1 or self.depends_on_values:
            return None
        op, inputs, settings, result = self.steps[0]
        places = {id(argument): place for place, argument in enumerate(arguments)}
        if result is not output or len(op.outputs) > 1 or op.view or not set(op.saves) <= set(op.inputs):
            return None
        if any(value is not None and id(value) not in places for value in inputs):
            return None
        settings = (op.forward.__kwdefaults__ or {}) | settings
        return _Shortcut(
            _without_forward(op), [None if v is None else places[id(v)] for v in inputs], settings
        )


@functools.cache
def _without_forward(op: Operator) -> Operator:
    """`op`'s backward, behind a forward that returns whatever it is told to."""
    stand_in = copy.copy(op)
    stand_in.extras, stand_in.forward = (), lambda *inputs, _output, **settings: _output
    return stand_in


class Passes:
    """Their arguments are those of the module's `forward`, followed by its parameters and buffers."""

    def __init__(self, original: type[Any], state: Sequence[str]) -> None:
        self.original, self.state = original, state
        self._shortcuts: dict[tuple[Any, ...], _Shortcut | None] = {}

    def module(self, settings: str, state: Sequence[Any]) -> Any:
        """An instance of the original class around `state`, to be used once."""
        module = object.__new__(self.original)
        vars(module).update(BARE_MODULE, **_decoded(settings), **dict(zip(self.state, state, strict=True)))
        return module

    def forward(self, arguments: Sequence[Any], settings: str) -> list[Array]:
        tensors, listener = _wrapped(arguments), _Listener(self.original.__name__, arguments)
        with tracing(listener):
            result = self._run(tensors, settings)
        if len(self._shortcuts) >= _MOST_SHORTCUTS:
            self._shortcuts.clear()
        self._shortcuts[_signature(arguments, settings)] = listener.shortcut(tensors, result)
        return [output._array for output in _listed(result)]

    def backward(
        self, gradients: Sequence[Array], wanted: list[list[int]], arguments: Sequence[Any], settings: str
    ) -> list[Array]:
        """Differentiate forward once for each list in `wanted`, and return the last order's gradients.

        Args:
            gradients: For each order in turn, one for each floating-point result of the order before.
            wanted: What each order differentiates by, counting the arrays in `arguments`, then `gradients`.
        """
        tensors, upstream = _wrapped(arguments), _wrapped(gradients)
        numbered = [*(value for value in tensors if isinstance(value, Tensor)), *upstream]
        leaves = [[numbered[number].requires_grad_() for number in numbers] for numbers in wanted]
        shortcut = self._shortcuts.get(_signature(arguments, settings)) if len(wanted) == 1 else None
        with enable_grad():
            if shortcut:
                inputs = [None if place is None else tensors[place] for place in shortcut.places]
                result = dispatch(shortcut.operator, *inputs, _output=gradients[0], **shortcut.settings)
            else:
                result = self._run(tensors, settings)
            results, unused = [t for t in _listed(result) if t._array.dtype.kind == "f"], iter(upstream)
            for order, inputs in enumerate(leaves, 1):
                results = _gradients(results, inputs, unused, create_graph=order < len(leaves))
        return [found._array for found in results]

    def _run(self, tensors: Sequence[Any], settings: str) -> Any:
        count = len(tensors) - len(self.state)
        return self.module(settings, tensors[count:]).forward(*tensors[:count])


def _gradients(
    outputs: list[Tensor], inputs: list[Any], upstream: Iterator[Tensor], create_graph: bool
) -> list[Tensor]:
    pairs = [pair for pair in zip(outputs, upstream, strict=False) if pair[0].requires_grad]
    if not pairs:
        return [Tensor._wrap(np.zeros_like(leaf._array)) for leaf in inputs]
    roots, seeds = zip(*pairs, strict=True)
    return list(grad(roots, inputs, seeds, create_graph=create_graph, materialize_grads=True))


def _wrapped(arguments: Sequence[Any]) -> list[Any]:
    return [Tensor._wrap(value) if isinstance(value, np.ndarray) else value for value in arguments]


def _listed(result: Any) -> list[Tensor]:
    return [output for output in result if output is not None] if isinstance(result, tuple) else [result]


def _signature(arguments: Sequence[Any], settings: str) -> tuple[Any, ...]:
    return settings, *[
        (a.shape, a.dtype) if isinstance(a, np.ndarray) else _with_tuples(a) for a in arguments
    ]
