"""Chooses the specs of the torch target, and builds what its template needs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from specnn_generator.catalog import load_catalog
from specnn_generator.language.linker import BUILT_IN
from specnn_generator.language.source import annotation, literal
from specnn_generator.model import Argument, Catalog, Input, Lines, Spec
from specnn_generator.problems import InvalidInput, Problem, unknown
from specnn_generator.project import Project, built_in_project
from specnn_generator.torch_target.refusals import in_place_options, is_composed, refusals, schema_type

_TORCH_NAMES = {"Tensor": "torch.Tensor", "kit.DType": "torch.dtype", "kit.DeviceLike": "torch.device | str"}


@dataclass(frozen=True)
class TorchClass:
    name: str
    doc: str
    arguments: tuple[Argument, ...]
    shape_function: Lines
    operator: str
    methods: tuple[Lines, ...]


def torch_classes(project: Project, catalog: Catalog) -> list[TorchClass]:
    """Raise `InvalidInput` with every spec that is unknown or that the target refuses."""
    found = {spec.name: (project, spec) for spec in catalog.specs}
    names = list(found if project.torch_modules is None else dict.fromkeys(project.torch_modules))
    if not found.keys() >= set(names):
        built_in = built_in_project()
        found = {spec.name: (built_in, spec) for spec in load_catalog(built_in).specs} | found
    listed_at, problems = project.position_of("torch_modules"), []
    for name in names:
        if name not in found:
            problems.append(Problem(listed_at, unknown("module", name, found)))
        elif reason := next(refusals(found[name][1]), None):
            owner, spec = found[name]
            advice = "list the others in" if project.torch_modules is None else "remove it from"
            message = f"{name} cannot target torch: {reason}; {advice} torch_modules, under [tool.specnn]"
            problems.append(Problem(spec.at if owner is project else listed_at, message))
    if problems:
        raise InvalidInput(*problems)
    return [_torch_class(project, *found[name]) for name in names]


def _torch_class(project: Project, owner: Project, spec: Spec) -> TorchClass:
    assert spec.module is not None
    arguments, inputs = spec.module.constructor.arguments, ", ".join(input.name for input in spec.inputs)
    passed = ", ".join(f"{a.name}={a.name}" for a in arguments if not a.name.startswith("*"))
    returns = "torch.Tensor" if len(spec.outputs) == 1 else "Any"
    methods = [
        (f"def __init__({_parameters(arguments)}) -> None:", f"    super().__init__({passed})"),
        (f"def forward({_parameters(spec.inputs)}) -> {returns}:", f"    return self._run({inputs})"),
    ]
    if any(method.name == "reset_parameters" for method in spec.module.methods):
        methods.append(("def reset_parameters(self) -> None:", "    self._reset_parameters()"))
    parts = [
        literal(f"{project.package.replace('.', '_')}::{spec.name}"),
        f"nn.{spec.name}" if owner.package == BUILT_IN else f"{owner.package}.nn.{spec.name}",
        f"_outputs_of_{spec.name}",
        "{" + ", ".join(f'"{input.name}": "{schema_type(input)}"' for input in spec.inputs) + "}",
    ]
    state = tuple(state.name for state in spec.state if state.kind in ("parameter", "buffer"))
    composed = is_composed(owner, spec)
    optional = {
        "state": () if composed else state,
        "in_place": in_place_options(spec),
        "several": len(spec.outputs) > 1,
        "composed": composed,
    }
    parts += [f"{key}={literal(value)}" for key, value in optional.items() if value]
    operator = f"_operator = kit.TorchOperator({', '.join(parts)})"
    return TorchClass(spec.name, spec.doc, arguments, _shape_function(spec), operator, tuple(methods))


def _parameters(arguments: tuple[Argument, ...]) -> str:
    def declared(argument: Argument) -> str:
        types = re.sub(r"[\w.]+", lambda name: _TORCH_NAMES.get(name[0], name[0]), annotation(argument.types))
        return f"{argument.name}: {types}" + ("" if argument.default is None else f" = {argument.default}")

    named = [declared(argument) for argument in arguments if argument.keyword_only]
    positional = [declared(argument) for argument in arguments if not argument.keyword_only]
    return ", ".join(["self", *positional, *(["*", *named] if named else [])])


def _shape_function(spec: Spec) -> Lines:
    """The spec's `output` as a function, which also works on torch's symbolic sizes."""
    used = set(re.findall(r"\w+", " ".join(f"{output.shape} {output.when}" for output in spec.outputs)))
    values = {option.name: f"options.{option.name}()" for option in spec.options if option.attribute}
    for input in spec.inputs:
        for axis, size in _axis_sizes(input, spec.dims or 0):
            # A name keeps its first meaning: an option, or the axis of an earlier input.
            values.setdefault(
                axis, f"None if {input.name} is None else {size}" if "None" in input.types else size
            )
    inputs = [input.name for input in spec.inputs]
    body = [f"{name} = {value}" for name, value in values.items() if name in used and name not in inputs]
    body += [f"{output.name} = {output.shape}" for output in spec.outputs]
    results = [(f"({output.name}, {literal(output.dtype)})", output.when) for output in spec.outputs]
    items = [result if when is None else f"*([{result}] if {when} else [])" for result, when in results]
    body.append(f"return [{', '.join(items)}]")
    members = [state.name for state in spec.state if state.name in used - values.keys()]
    parameters = ", ".join(f"{name}: Any" for name in ("options", *inputs))
    parameters += "".join([", *", *(f", {name}: Any" for name in members)]) if members else ""
    return (f"def _outputs_of_{spec.name}({parameters}) -> list[Any]:", *(f"    {line}" for line in body))


def _axis_sizes(input: Input, dims: int) -> Iterator[tuple[str, str]]:
    """Axes up to the first starred one count from the front of the shape, and the others from its end."""
    axes = input.axes or ()
    flexible = next((place for place, axis in enumerate(axes) if axis.startswith("*")), len(axes))
    end = -sum(dims if axis.startswith("*") else 1 for axis in axes[flexible + 1 :])
    for place, axis in enumerate(axes):
        start = place if place <= flexible else end
        if place > flexible:
            end += dims if axis.startswith("*") else 1
        if axis.startswith("*"):
            yield axis[1:], f"tuple({input.name}.shape[{start or ''}:{end or ''}])"
        else:
            yield axis, f"{input.name}.shape[{start}]"
