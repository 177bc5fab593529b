"""An example turned into numbers, and one call of it on specnn or on torch."""

import importlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

import specnn
from specnn_generator.evaluation import evaluate
from specnn_generator.model import Example, ExampleObject, ExampleTensor, Spec
from specnn_generator.project import Project
from specnn_runtime.kit import Array

Arrays = dict[str, Array]


class Subject(NamedTuple):
    """A module class or a function, and the library whose tensors it takes."""

    library: Any
    target: Any


class Result(NamedTuple):
    outputs: list[Array]
    gradients: dict[str, Array | None]
    buffers: Arrays


@dataclass(frozen=True)
class Case:
    """Its floats fit float32 exactly, so that every dtype starts from the same numbers."""

    project: Project
    spec: Spec
    example: Example
    fixed: tuple[str, ...] = ()  # Inputs that get no gradient.

    @cached_property
    def subject(self) -> Subject:
        namespace = self.project.package + (".nn" if self.spec.module else ".nn.functional")
        return Subject(specnn, getattr(importlib.import_module(namespace), self.spec.name))

    @cached_property
    def options(self) -> dict[str, Any]:
        return _drawn(self.example.options, np.random.default_rng(1))

    @cached_property
    def inputs(self) -> dict[str, Any]:
        given = {
            i.name: self.example.inputs[i.name] for i in self.spec.inputs if i.name in self.example.inputs
        }
        return _drawn(given, np.random.default_rng(2))

    @cached_property
    def positional(self) -> list[str]:
        """The inputs to pass by position, since a reference may call them something else."""
        functional = None if self.spec.module else self.spec.functional
        arguments = functional.arguments if functional else self.spec.inputs
        return [a.name for a in takewhile(lambda a: a.name in self.inputs and not a.keyword_only, arguments)]

    @cached_property
    def state(self) -> Arrays:
        """The initial state, with parameters moved off the ones and zeros that hide a wrong formula."""
        if not self.spec.module:
            return {}
        specnn.manual_seed(3)
        module, random = self.new_module(self.subject, "float32"), np.random.default_rng(3)
        state = {name: tensor.detach().numpy().copy() for name, tensor in module.named_buffers()}
        for name, parameter in module.named_parameters():
            initial = parameter.detach().numpy()
            noise = random.uniform(-0.25, 0.25, initial.shape)
            state[name] = np.asarray(initial * (1 + noise) if initial.any() else noise, initial.dtype)
        return state

    @cached_property
    def variables(self) -> list[str]:
        """The inputs to differentiate by. Listed values after the first input are labels, and stay fixed."""
        names = [name for name, value in self.inputs.items() if _is_float(value) and name not in self.fixed]
        first = next(iter(self.inputs), None)
        return [name for name in names if name == first or self.example.inputs[name].values is None]

    def new_module(self, subject: Subject, dtype: str) -> Any:
        options = {name: self.converted(subject, value, dtype) for name, value in self.options.items()}
        return subject.target(**options).to(getattr(subject.library, dtype)).train(self.example.training)

    def converted(self, subject: Subject, value: Any, dtype: str, strided: bool = False) -> Any:
        """An option or an input, as the subject's library takes it."""
        library = subject.library
        if isinstance(value, ExampleObject):
            names = {"specnn": library, "nn": library.nn, "F": library.nn.functional}
            return evaluate(self.project, value.source, names)
        if isinstance(value, tuple):
            return tuple(self.converted(subject, item, dtype, strided) for item in value)
        if isinstance(value, np.ndarray):
            array = value.astype(dtype if _is_float(value) else value.dtype)
            return library.from_numpy(_scattered(array) if strided else array)
        return value


class Call:
    """A case with fresh tensors and a fresh module. `shifts` are added to inputs and parameters."""

    def __init__(
        self,
        case: Case,
        dtype: str,
        subject: Subject | None = None,
        *,
        strided: bool = False,
        shifts: Mapping[str, Array] | None = None,
    ) -> None:
        self.case, self.dtype, self.strided = case, dtype, strided
        self.kept_upstream = True  # Whether backward left the gradients that it was given as they were.
        self.subject = subject = subject or case.subject
        values = {**case.state, **case.inputs}
        values |= {name: np.asarray(values[name] + shift) for name, shift in (shifts or {}).items()}
        self.inputs = {name: case.converted(subject, values[name], dtype, strided) for name in case.inputs}
        self.leaves = {name: self.inputs[name].clone().requires_grad_() for name in case.variables}
        for name, leaf in self.leaves.items():
            # What the module gets is not the leaf itself, so that it may work in place.
            self.inputs[name].copy_(leaf)
        self.module = case.new_module(subject, dtype) if case.spec.module else None
        if self.module is None:
            self.options = {name: case.converted(subject, v, dtype) for name, v in case.options.items()}
        else:
            self.options = {}
            self._set_state(self.module, values)

    def _set_state(self, module: Any, values: Mapping[str, Any]) -> None:
        tensors = dict([*module.named_parameters(), *module.named_buffers()])
        if tensors.keys() != self.case.state.keys():
            raise ValueError(f"its state is {sorted(tensors)}, but the spec's is {sorted(self.case.state)}")
        for name, tensor in tensors.items():
            tensor.detach().numpy()[...] = values[name]
        self.leaves |= {name: p for name, p in module.named_parameters() if p.requires_grad}

    def forward(self) -> list[Any]:
        function = self.subject.target if self.module is None else self.module
        named = self.inputs | self.options
        leading = [named.pop(name) for name in self.case.positional]
        return list(tensors_in(function(*leading, **named)))

    def seeded_forward(self, seed: int = 0) -> list[Any]:
        specnn.manual_seed(seed)
        return self.forward()

    def upstream(self, outputs: list[Any]) -> tuple[list[Any], list[Any]]:
        """The outputs that have a gradient, and a gradient to send into each."""
        weighted = zip(outputs, output_weights(outputs), strict=True)
        pairs = [(output, weight) for output, weight in weighted if output.requires_grad]
        gradients = [self.case.converted(self.subject, w, self.dtype, self.strided) for _, w in pairs]
        return [output for output, _ in pairs], gradients

    def result(self) -> Result:
        """Run forward and backward."""
        outputs = self.seeded_forward()
        roots, upstream = self.upstream(outputs)
        gradients: dict[str, Array | None] = dict.fromkeys(self.leaves)
        if roots and self.leaves:
            leaves, before = [*self.leaves.values()], [as_array(gradient).copy() for gradient in upstream]
            found = self.subject.library.autograd.grad(roots, leaves, upstream, allow_unused=True)
            self.kept_upstream = all(map(np.array_equal, before, map(as_array, upstream)))
            gradients |= {
                name: as_array(g) for name, g in zip(self.leaves, found, strict=True) if g is not None
            }
        buffers = {} if self.module is None else {n: as_array(b) for n, b in self.module.named_buffers()}
        return Result([as_array(output) for output in outputs], gradients, buffers)


def as_array(tensor: Any) -> Array:
    return tensor.detach().numpy()


def tensors_in(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from tensors_in(item)
    elif hasattr(value, "shape"):
        yield value


def output_weights(outputs: list[Any]) -> list[Array]:
    """Gradients are those of the sum of the outputs times these."""
    random = np.random.default_rng(4)
    return [random.standard_normal(tuple(output.shape), np.float32) for output in outputs]


def _is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def _drawn(values: Mapping[str, Any], random: np.random.Generator) -> dict[str, Any]:
    def draw(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(draw, value))
        if not isinstance(value, ExampleTensor):
            return value
        dtype = np.dtype(value.dtype or "float32")
        if value.shape is None:
            return np.array(value.values, dtype)
        if dtype.kind != "f":
            low, high = value.range or (0, 2)
            return np.asarray(random.integers(int(low), int(high), value.shape), dtype)
        if value.range:
            return np.asarray(random.uniform(*value.range, value.shape), np.float32)
        return random.standard_normal(value.shape, np.float32)

    return {name: draw(value) for name, value in values.items()}


def _scattered(array: Array) -> Array:
    """The same values with the axes reversed in memory, and a gap after each element."""
    view = np.zeros((*array.shape[::-1], 2), array.dtype)[..., 1].T
    view[...] = array
    return view
