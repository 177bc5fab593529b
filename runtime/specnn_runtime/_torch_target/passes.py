"""A generated module's forward and backward passes, as pure functions of arrays.

A custom op can save only tensors whose shapes are known in advance, which an operator's extras are not. So
backward gets just the forward's arguments. It runs the forward again, unless that was one operator whose
backward reads nothing but inputs.
"""

import copy
import functools
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._native import Array
from specnn_runtime._operators.contract import Operator
from specnn_runtime._tensor import Tensor, default_generator, dispatch, enable_grad, tracing
from specnn_runtime._tensor.autograd import grad
from specnn_runtime._torch_target.settings import Rebuilt

_MOST_SHORTCUTS = 256
_seeding = threading.RLock()


@contextmanager
def seeded(seed: int | None) -> Iterator[None]:
    """Draw from `seed` inside, and leave specnn's own stream as it was."""
    if seed is None:
        yield
        return
    with _seeding:
        before = dict(vars(default_generator))
        default_generator.manual_seed(seed)
        try:
            yield
        finally:
            vars(default_generator).update(before)


class _Shortcut(NamedTuple):
    operator: Operator
    places: list[int | None]  # Of the operator's inputs among the pass's arguments.
    settings: dict[str, Any]


class _Listener:
    """Refuses side effects that the generator could not see, and notes the steps of a pass."""

    was_noticed = False
    refusal: RuntimeError | None = None

    def __init__(self, name: str, arguments: Sequence[Any], has_seed: bool) -> None:
        self.name, self.arguments, self.has_seed = name, arguments, has_seed
        self.steps: list[tuple[Operator, tuple[Any, ...], dict[str, Any], Any]] = []
        self.depends_on_values = False

    def record(
        self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any, result: Any
    ) -> None:
        if op.random or "generator" in settings:
            if not self.has_seed or settings.get("generator") not in (None, default_generator):
                raise self._refusal(op, "draws random numbers, except in training and outside torch.func")
            self.depends_on_values = True
        self.steps.append((op, inputs, settings, result))

    def will_write(self, op: Operator, inputs: tuple[Any, ...], settings: dict[str, Any], into: Any) -> None:
        # The arguments are torch's own memory, which the custom op has promised not to change.
        arrays = [argument for argument in self.arguments if isinstance(argument, np.ndarray)]
        for target in (into, *(inputs[op.inputs.index(name)] for name in op.mutates)):
            memory = target._array if isinstance(target, Tensor) else target
            if memory is not None and any(np.may_share_memory(array, memory) for array in arrays):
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
    """Their arguments are those of the module's `forward`, followed by its parameters and buffers.

    A `composed` module's end with a seed or None, and its outputs are followed by the new
    values of the buffers that training may update.
    """

    def __init__(self, original: type[Any], input_count: int, state: Sequence[str], composed: bool) -> None:
        self.original, self.input_count, self.state, self.composed = original, input_count, state, composed
        self._shortcuts: dict[tuple[Any, ...], _Shortcut | None] = {}

    def rebuilt(self, settings: str, tensors: Sequence[Any]) -> Rebuilt:
        state = dict(zip(self.state, tensors, strict=False))
        return Rebuilt(self.original, settings, state, tensors[len(self.state) :])

    def forward(self, arguments: Sequence[Any], settings: str) -> list[Array]:
        tensors = _wrapped(arguments)
        listener = _Listener(self.original.__name__, arguments, self._seed(arguments) is not None)
        with seeded(self._seed(arguments)), tracing(listener):
            outputs = self._run(tensors, settings)
        if len(self._shortcuts) >= _MOST_SHORTCUTS:
            self._shortcuts.clear()
        shortcut = listener.shortcut(tensors, outputs[0]) if len(outputs) == 1 else None
        self._shortcuts[_signature(arguments, settings)] = shortcut
        return [output._array for output in outputs]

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
        with seeded(self._seed(arguments)), enable_grad():
            if shortcut:
                inputs = [None if place is None else tensors[place] for place in shortcut.places]
                outputs = [dispatch(shortcut.operator, *inputs, _output=gradients[0], **shortcut.settings)]
            else:
                outputs = self._run(tensors, settings)
            results, unused = [t for t in outputs if t._array.dtype.kind == "f"], iter(upstream)
            for order, inputs in enumerate(leaves, 1):
                results = _gradients(results, inputs, unused, create_graph=order < len(leaves))
        return [found._array for found in results]

    def _seed(self, arguments: Sequence[Any]) -> int | None:
        return int(arguments[-1]) if self.composed and arguments[-1] is not None else None

    def _run(self, tensors: Sequence[Any], settings: str) -> list[Tensor]:
        modules = self.rebuilt(settings, tensors[self.input_count :])
        buffers = modules.training_buffers()
        for module, name in buffers:
            vars(module)[name] = vars(module)[name].clone()
        result = modules.root.forward(*tensors[: self.input_count])
        owner, outputs = self.original.__name__, list(result) if isinstance(result, tuple) else [result]
        for name in modules.changed_attributes():
            raise RuntimeError(
                f"{owner}: the torch target cannot run a pass that assigns the attribute {name}"
            )
        if not self.composed:
            return [output for output in outputs if output is not None]
        if not all(isinstance(output, Tensor) for output in outputs):
            raise RuntimeError(f"{owner}: the torch target can return only a tensor or a tuple of tensors")
        return outputs + [vars(module)[name] for module, name in buffers]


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


def _signature(arguments: Sequence[Any], settings: str) -> tuple[Any, ...]:
    return settings, *[(a.shape, a.dtype) if isinstance(a, np.ndarray) else repr(a) for a in arguments]
