"""What kind of torch custom op a spec needs, or why it cannot be one. Operators are read, never imported."""

import ast
from collections.abc import Iterator

from specnn_generator.language.linker import source_files
from specnn_generator.model import Argument, Spec
from specnn_generator.operator_calls import dispatches, forward_code, named_operator
from specnn_generator.project import Project

_SCHEMA_TYPES = {
    "tensor": "Tensor",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "str": "str",
    "ints": "SymInt[]",
    "floats": "float[]",
}


def schema_type(input: Argument) -> str | None:
    """An input's type in torch's schema language, if it has one."""
    kinds = [kind for kind in input.types if kind != "None"]
    if len(kinds) != 1 or kinds[0] not in _SCHEMA_TYPES:
        return None
    return _SCHEMA_TYPES[kinds[0]] + "?" * ("None" in input.types)


def in_place_options(spec: Spec) -> tuple[str, ...]:
    """The options on which it depends whether the result is written into an input."""
    deciding = [*_targets(spec), *_conditions_of_writes(spec)]
    names = {node.id for code in deciding for node in ast.walk(code) if isinstance(node, ast.Name)}
    return tuple(option.name for option in spec.options if option.name in names)


def is_composed(project: Project, spec: Spec) -> bool:
    """Whether the op must be ready for submodules, for updates to buffers, or for random numbers."""
    paths = filter(None, map(named_operator, dispatches(spec)))
    return (
        spec.kind == "compose"
        or any(state.kind in ("group", "submodule") for state in spec.state)
        or any(map(_changes_module, forward_code(spec)))
        or any(_has_side_effects(project, *path) for path in paths)
    )


def refusals(spec: Spec) -> Iterator[str]:
    if spec.module is None:
        yield "it has no module"
    if any(_targets(spec)) and not in_place_options(spec):
        yield "it overwrites its input"
    if not spec.outputs:
        yield "it has no 'output', from which torch infers shapes"
    unfit: list[Argument] = [option for option in spec.options if option.types == ("module",)]
    for argument in unfit + [input for input in spec.inputs if not schema_type(input)]:
        yield f"a custom op cannot take {argument.name!r}, of type {' | '.join(argument.types)}"


def _targets(spec: Spec) -> Iterator[ast.expr]:
    return (keyword.value for call in dispatches(spec) for keyword in call.keywords if keyword.arg == "into")


def _conditions_of_writes(spec: Spec) -> Iterator[ast.expr]:
    """The `flag` in `input.relu_() if flag else ...`."""
    inputs = {input.name for input in spec.inputs}
    for node in forward_code(spec):
        match node:
            case ast.IfExp(
                test=ast.Name(),
                body=ast.Call(func=ast.Attribute(value=ast.Name(id=written), attr=method)),
            ) if written in inputs and _is_in_place(method):
                yield node.test


def _is_in_place(method: str) -> bool:
    return method.endswith("_") and method[0] != "_"


def _changes_module(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
            pass
        case ast.Call(func=ast.Attribute(attr=method)) if _is_in_place(method):
            pass
        case _:
            return False
    return ast.unparse(node).startswith("self.")


def _has_side_effects(project: Project, file: str, name: str) -> bool:
    """Whether an operator is random or mutates. What cannot be seen here is refused when it is called."""
    path = (source_files(project.root, project.operators or "") or {}).get(file)
    try:
        definitions = ast.parse(path.read_bytes()).body if path else []
    except (SyntaxError, ValueError):  # Importing it will say where.
        return False
    for node in definitions:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            keywords = [
                k for call in node.decorator_list if isinstance(call, ast.Call) for k in call.keywords
            ]
            mutates = any(k.arg == "mutates" and ast.unparse(k.value) != "()" for k in keywords)
            return mutates or any(argument.arg == "seed" for argument in node.args.kwonlyargs)
    return False
