"""Checks that each operator takes the arguments that its spec passes."""

import ast
import inspect
import pkgutil
from pathlib import Path

from specnn_generator.model import Spec
from specnn_generator.operator_calls import dispatches, named_operator
from specnn_generator.problems import unknown
from specnn_generator.project import Project
from specnn_generator.trials.comparison import Mismatch
from specnn_runtime.kit import Operator


def check_operators(project: Project, spec: Spec) -> None:
    for call in dispatches(spec):
        if path := named_operator(call):
            file, name = path
            op = pkgutil.resolve_name(f"{project.operators}.{file}:{name}")
            if not isinstance(op, Operator):
                raise Mismatch(f"{file}.{name} is not an operator; decorate it with @operator()")
            if fault := _misfit(op, call):
                code = op.forward.__code__
                place = f"{project.shown(Path(code.co_filename))}:{code.co_firstlineno}"
                raise Mismatch(f"{file}.{name} ({place}) does not fit the spec: {fault}")


def _misfit(op: Operator, call: ast.Call) -> str | None:
    inputs = [ast.unparse(argument) for argument in call.args[1:]]
    settings = [keyword.arg for keyword in call.keywords if keyword.arg != "into"]
    parameters = inspect.signature(op.forward).parameters
    if None in settings or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return None
    for name in settings:
        if name in op.inputs:
            return (
                f"the spec passes {name!r} as a setting, so it must follow a '*' in the operator's signature"
            )
        if name not in op.settings:
            return f"the spec passes an {unknown('setting', name, op.settings)}"
    required = [name for name, parameter in parameters.items() if parameter.default is parameter.empty]
    for name in required:
        if name in op.settings and name not in settings:
            return f"it needs the setting {name!r}, which the spec does not pass"
    least = len(set(required).intersection(op.inputs))
    counted = not op.variadic and not any(text.startswith("*") for text in inputs)
    if counted and not least <= len(inputs) <= len(op.inputs):
        return f"it takes the inputs ({', '.join(op.inputs)}), but the spec passes ({', '.join(inputs)})"
    return None
