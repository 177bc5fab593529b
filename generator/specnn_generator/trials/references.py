"""Runs the torch class, torch function or NumPy function that a spec names as its reference."""

import importlib.util
import pkgutil
from typing import Any

import numpy as np

from specnn_generator.evaluation import evaluate
from specnn_generator.model import Argument, Spec
from specnn_generator.trials.case import Call, Case, Result, Subject, as_array, tensors_in


class Unavailable(Exception):
    """A check cannot be made. The text says why."""


def torch_library() -> Any:
    if importlib.util.find_spec("torch") is None:
        raise Unavailable("torch is not installed")
    return importlib.import_module("torch")


def _resolved(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except ModuleNotFoundError as error:
        if error.name == "torch":
            raise Unavailable("torch is not installed") from None
        raise


def torch_subject(spec: Spec) -> Subject | None:
    """The reference, if it is built and called just as the spec's own module or function is."""
    if spec.reference is None:
        return None
    target = _resolved(spec.reference)
    alike = isinstance(target, type) if spec.module else spec.reference.startswith("torch.")
    return Subject(torch_library(), target) if alike else None


def reference_result(case: Case, reference: str) -> Result:
    if subject := torch_subject(case.spec):
        return Call(case, "float64", subject).result()
    call, function = Call(case, "float64"), _resolved(reference)
    convert = torch_library().from_numpy if reference.startswith("torch.") else np.asarray
    arguments = case.spec.functional.arguments if case.spec.functional else case.spec.inputs
    values = [_argument(call, argument) for argument in arguments]
    values = [convert(as_array(value)) if hasattr(value, "detach") else value for value in values]
    pairs = list(zip(arguments, values, strict=True))
    outputs = function(
        *(value for argument, value in pairs if not argument.keyword_only),
        **{argument.name: value for argument, value in pairs if argument.keyword_only},
    )
    return Result([np.asarray(output) for output in tensors_in(outputs)], {}, {})


def _argument(call: Call, argument: Argument) -> Any:
    given = call.inputs | call.options
    if argument.name in given:
        return given[argument.name]
    if call.module is not None and argument.name in vars(call.module):
        return getattr(call.module, argument.name)
    return evaluate(call.case.project, argument.default or "None")
