"""The calls that `specnn warmup` makes, so that their kernels are compiled."""

import runpy
import warnings
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import specnn
from specnn_generator.catalog import load_catalog
from specnn_generator.model import Spec
from specnn_generator.problems import InvalidInput, Position, Problem, unknown
from specnn_generator.project import Project, built_in_project, installed_folder
from specnn_generator.trials.case import Case, tensors_in
from specnn_generator.trials.selection import open_project
from specnn_runtime._native.cache import Tally, counting


class Step(NamedTuple):
    """A spec's cases or, without a project, the workload of that name."""

    name: str
    dtype: str
    project: Project | None = None


def choose_steps(patterns: Sequence[str], dtypes: Sequence[str]) -> list[Step]:
    """Cover the workloads, the built-in specs and, inside a project, its own specs."""
    named: list[tuple[str, Project | None]] = [(name, None) for name in _workloads()["WORKLOADS"]]
    projects = [built_in_project()]
    if _is_inside_a_project() and (own := open_project([])[0]).package != "specnn":
        projects.append(own)
    named += [(name, project) for project in projects for name in _specs(project)]
    names = [name for name, _ in named]
    if missing := [p for p in patterns if not any(fnmatchcase(name, p) for name in names)]:
        raise InvalidInput(*(Problem(Position("--only"), unknown("module", p, names)) for p in missing))
    return [
        Step(name, dtype, project)
        for dtype, (name, project) in product(dtypes, named)
        if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])
    ]


def run_step(step: Step) -> tuple[Tally, str | None]:
    """Return what became of the kernels, and a message if the step failed."""
    specnn.set_num_threads(1)  # The other cores are compiling too.
    with counting() as tally, warnings.catch_warnings(action="ignore"):
        try:
            if step.project is None:
                _workloads()["WORKLOADS"][step.name](getattr(specnn, step.dtype))
            else:
                spec = _specs(step.project)[step.name]
                for example in (*spec.examples, *spec.bench):
                    _run_case(Case(step.project, spec, example), step.dtype)
        except Exception as error:
            return tally, f"{step.name} failed in {step.dtype}: {type(error).__name__}: {error}"
    return tally, None


def _run_case(case: Case, dtype: str) -> None:
    def converted(values: dict[str, Any]) -> dict[str, Any]:
        return {name: case.converted(case.subject, value, dtype) for name, value in values.items()}

    module = case.new_module(case.subject, dtype) if case.spec.module else None
    options = converted(case.options) if module is None else {}
    function = case.subject.target if module is None else module
    # A backward kernel may depend on which gradients are wanted: all, the first input's, or the parameters'.
    choices = dict.fromkeys(tuple(case.variables[:count]) for count in (None, 1, 0))
    for training in dict.fromkeys([case.example.training, False]):
        if module is not None:
            module.train(training)
        for variables in choices:
            inputs = converted(case.inputs)
            inputs |= {name: inputs[name].requires_grad_().clone() for name in variables}
            outputs = [output for output in tensors_in(function(**inputs, **options)) if output.requires_grad]
            if outputs:
                specnn.autograd.backward(outputs, [specnn.ones_like(output) for output in outputs])
        with specnn.no_grad():
            function(**converted(case.inputs), **options)
    if module is not None and case.example in case.spec.examples and len(case.inputs) == 1:
        with suppress(RuntimeError):  # Not everything can be frozen.
            _workloads()["freeze_after_products"](module, *converted(case.inputs).values())
        if case.variables and case.spec.kind in ("formula", "elementwise"):
            _run_with_fewer_axes(module, *converted(case.inputs).values())


def _run_with_fewer_axes(module: Any, input: specnn.Tensor) -> None:
    """A formula's kernel has a loop for each axis, so a batch of one, or plain rows, have their own."""
    parts = [input[:1]] if input.ndim > 1 else []
    if input.ndim > 2:
        rows = input.flatten(2)[..., 0]
        parts += [rows, rows[:1]]
    for part in parts:
        with suppress(RuntimeError, ValueError, IndexError):  # The module may need the axes that it had.
            output = module(part.contiguous().requires_grad_().clone())
            output.backward(specnn.ones_like(output))
            with specnn.no_grad():
                module(part.contiguous())


def _is_inside_a_project() -> bool:
    files = (folder / "pyproject.toml" for folder in (Path.cwd(), *Path.cwd().parents))
    nearest = next(filter(Path.is_file, files), None)
    return nearest is not None and b"[tool.specnn]" in nearest.read_bytes()


@cache
def _specs(project: Project) -> dict[str, Spec]:
    return {spec.name: spec for spec in load_catalog(project).specs}


@cache
def _workloads() -> dict[str, Any]:
    return runpy.run_path(str(installed_folder("specs") / "workloads.py"))
