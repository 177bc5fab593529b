"""The functional forms, and the module's `forward`, which calls the main one."""

import builtins
from typing import Any

from specnn_generator.building.checks import checks, conversions, listed_check
from specnn_generator.building.context import Context, tensor_conversions
from specnn_generator.building.passes import pass_lines, pass_words, settings, tensor_state
from specnn_generator.building.signatures import namesake, parse_signature, signature_name
from specnn_generator.language.source import annotation, checked_global, is_reserved, parse_types, snake_case
from specnn_generator.model import Argument, Function, Output
from specnn_generator.problems import Position, flag_advice, invalid
from specnn_generator.reading.document import Mapping, Text, located


def functional_name(spec: Mapping) -> Text | None:
    """The name of a member's main functional, if it has one."""
    given = spec.get("functional")
    if isinstance(given, Text):
        return signature_name(given)
    groups = any("each" in node for node in spec.get("parameters", {}).values())
    has_none = groups or "submodules" in spec or spec.get("abstract")
    if "module" not in spec or given is False or (given is None and has_none):
        return None
    return located(Text, snake_case(spec["module"]), spec["module"].at)


def checked_functional_name(spec: Mapping) -> str | None:
    """The same, refusing a name that cannot be used. One that the spec never wrote is explained."""
    name = functional_name(spec)
    if name is None:
        return None
    if advice := flag_advice(spec.get("functional")):
        raise invalid(name.at, f"this would name the functional {name!r}; {advice}")
    if name == spec.get("module"):
        advice = "start the module's name with a capital, or give 'functional' another name"
        raise invalid(name.at, f"the module and its functional would both be called {name!r}; {advice}")
    if not isinstance(spec.get("functional"), Text) and (is_reserved(name) or hasattr(builtins, name)):
        advice = f"add 'functional: {name}_', or 'functional: false' for none"
        raise invalid(name.at, f"this module's functional would have the reserved name {name!r}; {advice}")
    return checked_global(name)


def result_annotation(context: Context, outputs: tuple[Output, ...]) -> str:
    forward = context.spec["forward"]
    if "returns" in forward:
        return annotation(parse_types(forward["returns"]))
    if any(output.when for output in outputs):
        return "Any"
    return f"tuple[{', '.join(['Tensor'] * len(outputs))}]" if len(outputs) > 1 else "Tensor"


def main_functional(context: Context, name: str, returns: str) -> Function:
    given = context.spec.get("functional")
    if isinstance(given, Text) and "(" in given:
        arguments, declared = parse_signature(context, given)
        returns = declared or returns
    else:
        arguments = _default_arguments(context)
    scope = context.scope(argument.name for argument in arguments)
    body = conversions(context, scope.names, expand=False) + checks(context, "call", scope, name)
    with context.attempt():
        body += pass_lines(context, context.spec["forward"], scope, name, arguments)
    body = tensor_conversions(arguments, scope, name) + body
    return Function(name, arguments, returns, tuple(body), str(context.spec.get("doc", "")))


def inplace_functional(context: Context, main: Function | None) -> Function:
    text, switch = context.spec["inplace_functional"], context.spec["forward"].get("inplace")
    if main is None or switch not in [argument.name for argument in main.arguments]:
        raise invalid(text.at, "this needs a functional, and 'forward.inplace' naming one of its arguments")
    arguments = parse_signature(context, text).arguments
    for extra in {a.name for a in arguments} - {a.name for a in main.arguments}:
        raise invalid(text.at, f"{main.name} has no argument {extra!r}; remove it here or add it there")
    values = {argument.name: argument.name for argument in arguments} | {switch: "True"}
    body = (f"return {_call(context, main, values, text.at, by_name=switch)}",)
    doc = f"`{main.name}`, with the result written into its input."
    return Function(checked_global(signature_name(text)), arguments, main.returns, body, doc)


def extra_functional(context: Context, key: Text, node: Any) -> Function:
    name = checked_global(key)
    arguments, returns = parse_signature(context, node["signature"])
    if "(" not in node.get("operator", "("):
        raise invalid(node["operator"].at, f"list the operator's arguments, as in {node['operator']}(input)")
    scope = context.scope(argument.name for argument in arguments)
    body = [line for check in node.get("checks", ()) for line in listed_check(context, check, scope, name)]
    body += pass_lines(context, node, scope, name, arguments)
    body = tensor_conversions(arguments, scope, name) + body
    return Function(name, arguments, returns or "Tensor", tuple(body), str(node["doc"]))


def forward_method(context: Context, functional: Function | None, returns: str) -> Function:
    forward, inputs = context.spec["forward"], tuple(context.inputs.values())
    scope = context.module_scope(context.inputs)
    body = checks(context, "forward", scope, context.owner)
    if "setup" in forward:
        body += scope.block(forward["setup"])
    if body and body[-1].startswith("return "):
        pass  # The setup calls the functional in its own way.
    elif functional is None:
        body += checks(context, "call", scope, context.owner)
        body += pass_lines(context, forward, scope, snake_case(context.name), inputs)
    else:
        passed = {argument.name for argument in functional.arguments}
        for name in context.inputs.keys() - passed - scope.used:
            message = f"nothing uses the input {name!r}; add it to the functional, or use it in 'setup'"
            raise invalid(forward["inputs"].key(name), message)
        body.append(f"return {_call(context, functional, scope.names, context.spec.key('functional'))}")
    body = tensor_conversions(inputs, scope, context.owner) + body
    return Function("forward", inputs, returns, tuple(body), receiver="self")


def _default_arguments(context: Context) -> tuple[Argument, ...]:
    mentioned = pass_words(context)
    attributes = [name for name, state in context.state.items() if state.kind == "attribute"]
    names = [*context.inputs, *tensor_state(context), *(option.name for option in settings(context))]
    names += [name for name in (*attributes, "training") if name in mentioned]
    arguments = filter(None, (namesake(context, name) for name in names))
    return tuple(
        sorted(arguments, key=lambda argument: (argument.keyword_only, argument.default is not None))
    )


def _call(
    context: Context, function: Function, values: dict[str, str], at: Position, by_name: str | None = None
) -> str:
    """Call `function` with each argument that has a value: by position until one is left out."""
    parts, positional = [], True
    for argument in function.arguments:
        name = argument.name
        positional &= name in values and not argument.keyword_only and name != by_name
        if name in values:
            parts.append(values[name] if positional else f"{name}={values[name]}")
        elif argument.default is None:
            advice = "name it after an input, an option or state, assign it in 'setup', or give it a default"
            raise invalid(at, f"there is nothing to pass for {name!r} of {function.name}; {advice}")
    hidden = values.get(function.name) == function.name  # By an argument or a variable of the same name.
    callee = context.linker.resolve(["F", function.name]) if hidden else function.name
    return f"{callee}({', '.join(parts)})"
