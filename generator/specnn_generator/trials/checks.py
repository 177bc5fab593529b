"""The checks that `specnn test` derives from a spec's examples."""

import pickle
import tempfile
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

import specnn
from specnn_generator.evaluation import declared_outputs
from specnn_generator.model import Spec
from specnn_generator.problems import Position, Problem
from specnn_generator.project import Project
from specnn_generator.trials.case import Call, Case, as_array
from specnn_generator.trials.comparison import Mismatch, require_same
from specnn_generator.trials.curvature import check_second_order
from specnn_generator.trials.differences import check_gradients
from specnn_generator.trials.fit import check_operators
from specnn_generator.trials.formulas import check_against_numpy, with_distinct_sizes
from specnn_generator.trials.references import Unavailable, reference_result
from specnn_generator.trials.widths import is_accepted, resized_cases
from specnn_runtime._native.launcher import sharing_every_launch

_SEVERAL_THREADS = 3


@dataclass
class Report:
    """What became of one spec. `skipped` maps a check to the reason why it could not always be made."""

    project: Project
    spec: Spec
    passed: int = 0
    failures: list[Problem] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    @contextmanager
    def checking(self, at: Position, check: str, circumstance: str = "") -> Iterator[None]:
        try:
            yield
        except Unavailable as reason:
            self.skipped[check] = str(reason)
        except Exception as error:
            subject = " ".join(filter(None, (self.spec.name, circumstance)))
            self.failures.append(Problem(at, f"{subject}: {check}: {explained(self.project, error)}"))
        else:
            self.passed += 1


def explained(project: Project, error: Exception) -> str:
    """An exception in one line, with the last line of the project's own code that it came through."""
    if isinstance(error, Mismatch):
        return str(error)
    frames = [
        f" (raised at {project.shown(path)}:{frame.lineno})"
        for frame in traceback.extract_tb(error.__traceback__)
        if (path := Path(frame.filename)).is_relative_to(project.root) and "site-packages" not in path.parts
    ]
    text = str(error).replace(f"{project.root}/", "")
    return f"{type(error).__name__}: {text}{''.join(frames[-1:])}"


def _check_outputs(call: Call) -> None:
    case, outputs = call.case, [as_array(output) for output in call.seeded_forward()]
    if not case.spec.outputs:
        return
    options = call.options if call.module is None else case.options | call.module._options()._as_dict()
    state = {s.name: getattr(call.module, s.name) for s in case.spec.state if s.axes and case.spec.module}
    declared = declared_outputs(case.project, case.spec, state | options | call.inputs)
    if len(declared) != len(outputs):
        raise Mismatch(f"the spec declares {len(declared)} outputs, but got {len(outputs)}")
    for (name, shape, own_dtype), output in zip(declared, outputs, strict=True):
        if output.shape != shape:
            raise Mismatch(f"{name} is declared as {list(shape)}, but has shape {list(output.shape)}")
        if output.dtype != (expected := own_dtype or call.dtype):
            raise Mismatch(f"{name} must be {expected} for {call.dtype} input, but is {output.dtype}")


class _Trial:
    """One case, run in both dtypes. Its methods are the checks."""

    def __init__(self, case: Case) -> None:
        self.case = case
        # Before backward, which may not survive a gradient of the wrong shape or dtype.
        for dtype in ("float32", "float64"):
            _check_outputs(Call(case, dtype))
        self.call = Call(case, "float32")
        self.single = self.call.result()
        self.double = Call(case, "float64").result()

    @cached_property
    def is_random(self) -> bool:
        """Whether the seed matters. Unwritten memory differs from run to run too, but draws nothing."""
        for seed in (1, 2, 3):
            call = Call(self.case, "float32")
            specnn.manual_seed(seed)
            before = as_array(specnn.get_rng_state())
            outputs = [as_array(output) for output in call.forward()]
            drew = not _identical(before, as_array(specnn.get_rng_state()))
            if drew and not all(map(_identical, outputs, self.single.outputs)):
                return True
        return False

    def inputs(self) -> None:
        for name in self.case.variables:
            after = as_array(self.call.inputs[name])
            in_place = any(np.may_share_memory(after, output) for output in self.single.outputs)
            if not in_place and not _identical(after, self.case.inputs[name]):
                raise Mismatch(f"the call overwrote {name}; write to a new array")
        if not self.call.kept_upstream:
            raise Mismatch("backward overwrote the gradient that it was given; write to a new array")

    def gradients(self) -> None:
        if not self.case.example.gradients:
            raise Unavailable("an example switches them off")
        check_gradients(self.case, self.double)

    def second_order(self) -> None:
        if not self.case.example.gradients:
            raise Unavailable("an example switches them off")
        check_second_order(self.case)

    def formula(self) -> None:
        check_against_numpy(self.case)

    def precision(self) -> None:
        try:
            require_same(self.single, self.double, "in float32", "in float64")
        except Mismatch:
            if self.is_random:
                raise Unavailable("each dtype draws its own random numbers") from None
            raise

    def strides(self) -> None:
        strided = Call(self.case, "float32", strided=True).result()
        require_same(strided, self.single, "on strided input", "on contiguous input")

    def threads(self) -> None:
        with sharing_every_launch(1):
            alone = Call(self.case, "float32").result()
        with sharing_every_launch(_SEVERAL_THREADS):
            shared = Call(self.case, "float32").result()
        require_same(shared, alone, f"on {_SEVERAL_THREADS} threads", "on one")

    def saving(self) -> None:
        call = Call(self.case, "float32")
        if call.module is None:
            return
        with tempfile.TemporaryDirectory() as folder:
            specnn.save(call.module.state_dict(), Path(folder, "state.safetensors"))
            state = specnn.load(Path(folder, "state.safetensors"))
        loaded = self.case.new_module(self.case.subject, "float32")
        loaded.load_state_dict(state)
        for how, module in (("save and load", loaded), ("pickling", pickle.loads(pickle.dumps(call.module)))):
            call = Call(self.case, "float32")
            call.module = module
            call.leaves |= {name: p for name, p in module.named_parameters() if name in call.leaves}
            require_same(call.result(), self.single, f"after {how}", "before")

    def reference(self) -> None:
        if (name := self.case.spec.reference) is None:
            raise Unavailable("the spec names none")
        try:
            require_same(self.double, reference_result(self.case, name), "here", f"in {name}")
        except Mismatch:
            if self.is_random:
                raise Unavailable("an example draws random numbers") from None
            raise


_Check = Callable[[_Trial], None]
_AT_EVERY_SIZE: tuple[_Check, ...] = (
    _Trial.gradients,
    _Trial.precision,
    _Trial.threads,
    _Trial.reference,
)
_AS_WRITTEN = (*_AT_EVERY_SIZE, _Trial.inputs, _Trial.strides, _Trial.saving)


def check_spec(project: Project, spec: Spec) -> Report:
    """Run every check. The first case that fails ends the spec, since the rest would repeat its fault."""
    report = Report(project, spec, failures=list(spec.doubts))
    with report.checking(spec.at, "operator"):
        check_operators(project, spec)
    if not spec.outputs:
        report.skipped["shape"] = "the spec declares no output"
    if not spec.examples:
        report.failures.append(Problem(spec.at, f"{spec.name}: there is nothing to test; add 'examples'"))
    for case, circumstance, checks in _cases(report):
        if report.failures:
            break
        with report.checking(case.example.at, "call", circumstance):
            trial = _Trial(case)
        for check in () if report.failures else checks:
            with report.checking(case.example.at, check.__name__.replace("_", " "), circumstance):
                check(trial)
    return report


def _cases(report: Report) -> Iterator[tuple[Case, str, tuple[_Check, ...]]]:
    cases = [Case(report.project, report.spec, example) for example in report.spec.examples]
    of_formulas: tuple[_Check, ...] = (_Trial.formula,) if report.spec.formulas else ()
    thorough = (*of_formulas, _Trial.second_order) if report.spec.kind == "formula" else of_formulas
    yield from ((case, "", _AS_WRITTEN + thorough) for case in cases)
    for distinct in filter(None, map(with_distinct_sizes, cases)):
        if is_accepted(distinct):
            shapes = [f"{n} {list(v.shape)}" for n, v in distinct.inputs.items() if hasattr(v, "shape")]
            yield distinct, f"with {' and '.join(shapes)}", _AT_EVERY_SIZE + thorough
        else:
            report.skipped["axes"] = "an example is not accepted with a size of its own for each axis"
    resized = False
    for case in () if report.failures else cases:
        for circumstance, other in resized_cases(case):
            resized = True
            yield other, circumstance, _AT_EVERY_SIZE + of_formulas
    if not resized and not report.failures:
        report.skipped["widths"] = "no example is accepted in another size"


def _identical(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first, second, equal_nan=True)
