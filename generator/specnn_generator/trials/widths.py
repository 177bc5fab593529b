"""Resizes an example to both sides of the vector width, where a kernel's loops change course."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from specnn_generator.model import Example, ExampleTensor
from specnn_generator.trials.case import Call, Case
from specnn_runtime._native.cpu import VECTOR_BYTES

_LANES = VECTOR_BYTES // 4
SIZES = (_LANES - 1, _LANES, _LANES + 1, 4 * _LANES + 3)


def resized_cases(case: Case) -> Iterator[tuple[str, Case]]:
    """Vary the first input's last axis and its channels, at each size that the module accepts."""
    name = next(iter(case.inputs), "")
    first = case.example.inputs.get(name)
    if not isinstance(first, ExampleTensor) or not first.shape:
        return
    rank = len(first.shape)
    for axis in sorted({rank - 1, 1 if rank > 2 else 0}):
        for size in SIZES:
            candidates = (replace(case, example=e) for e in _examples(case, first.shape, axis, size))
            if accepted := next(filter(is_accepted, candidates), None):
                yield f"with {name} resized to {list(accepted.inputs[name].shape)}", accepted


def _examples(case: Case, shape: tuple[int, ...], axis: int, new: int) -> Iterator[Example]:
    """Nothing says which sizes belong together, so change ever more of those that are equal."""
    example, old = case.example, shape[axis]

    def at(index: int, value: Any) -> Any:
        own = value.shape if isinstance(value, ExampleTensor) else None
        if not own or not -len(own) <= index < len(own) or own[index] != old:
            return value
        return replace(value, shape=tuple(new if n == index % len(own) else s for n, s in enumerate(own)))

    def everywhere(value: Any) -> Any:
        if isinstance(value, ExampleTensor):
            return replace(value, shape=everywhere(value.shape))
        if isinstance(value, tuple):
            return tuple(map(everywhere, value))
        return new if type(value) is int and value == old else value

    inputs = example.inputs.items()
    layouts = [{name: at(index, value) for name, value in inputs} for index in (axis - len(shape), axis)]
    if shape.count(old) <= 2:  # More would grow as a power of the size.
        layouts.append({name: everywhere(v) if isinstance(v, ExampleTensor) else v for name, v in inputs})
    # Window sizes stay: they say nothing about an input's axes, and the work grows as their power.
    windows = {option.name for option in case.spec.options if "sizes" in option.types}
    resized = {name: v if name in windows else everywhere(v) for name, v in example.options.items()}
    for options in (example.options, resized):
        yield from (replace(example, options=options, inputs=layout) for layout in layouts)


def is_accepted(case: Case) -> bool:
    try:
        Call(case, "float32").seeded_forward()
    except Exception as error:
        # An overrun is no refusal: the operator let the size through, and the checks will report it.
        return isinstance(error, IndexError) and "in <kernel " in str(error)
    return True
