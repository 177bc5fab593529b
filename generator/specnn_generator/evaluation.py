"""Runs the model's source text, for tests and benchmarks. Unlike generating, this imports the runtime."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from specnn_generator.model import Input, Spec
from specnn_generator.project import Project
from specnn_generator.writing.imports import imports_for


class DeclaredOutput(NamedTuple):
    name: str
    shape: tuple[Any, ...]
    dtype: str | None


def evaluate(project: Project, source: str, names: Mapping[str, Any] | None = None) -> Any:
    """The value of a default, an `ExampleObject` or an output's shape."""
    namespace: dict[str, Any] = {}
    exec(imports_for(project, source), namespace)
    return eval(source, {**namespace, **(names or {})})


def declared_outputs(project: Project, spec: Spec, values: Mapping[str, Any]) -> list[DeclaredOutput]:
    """The outputs that `spec` declares. `values` holds options and inputs; the rest take their defaults."""
    names = {a.name: evaluate(project, a.default) for a in (*spec.options, *spec.inputs) if a.default}
    names |= values
    for option in spec.options:
        if option.default_from and names[option.name] is None:
            names[option.name] = names[option.default_from]
        if option.expand:
            names[option.name] = evaluate(project, f"kit.expand({option.name}, {option.length})", names)
    for input in spec.inputs:
        if input.axes and hasattr(names[input.name], "shape"):
            # A name keeps its first meaning: an option, or the axis of an earlier input.
            names = axis_sizes(input, tuple(names[input.name].shape), spec.dims) | names
    outputs = []
    for output in spec.outputs:
        names[output.name] = tuple(evaluate(project, output.shape, names))
        if output.when is None or evaluate(project, output.when, names):
            outputs.append(DeclaredOutput(output.name, names[output.name], output.dtype))
    return outputs


def axis_sizes(input: Input, shape: tuple[Any, ...], dims: int | None) -> dict[str, Any]:
    """Match a shape to the names of an input's axes. A starred name gets a tuple; a misfit gives none."""
    axes = input.axes or ()
    starred = [index for index, axis in enumerate(axes) if axis.startswith("*")]
    counts = [(dims or 0) if index in starred else 1 for index in range(len(axes))]
    if starred:
        counts[starred[0]] += len(shape) - sum(counts)
    if sum(counts) != len(shape) or min(counts, default=0) < 0:
        return {}
    sizes, start = {}, 0
    for axis, count in zip(axes, counts, strict=True):
        sizes[axis.lstrip("*")] = shape[start : start + count] if axis.startswith("*") else shape[start]
        start += count
    return sizes
