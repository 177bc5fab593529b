"""The statements of a forward pass, of any kind."""

import ast
from collections.abc import Iterable

from specnn_generator.building.axes import size_checks
from specnn_generator.building.context import Context, words
from specnn_generator.building.formulas import FormulaCase
from specnn_generator.language import source
from specnn_generator.language.expressions import Refused, dotted
from specnn_generator.language.scope import Scope, parse_expression
from specnn_generator.language.source import Code
from specnn_generator.model import Argument, Option
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Mapping, Text, located, position
from specnn_generator.reading.schema import as_list


def pass_lines(
    context: Context, node: Mapping, scope: Scope, name: str, arguments: tuple[Argument, ...]
) -> list[str]:
    """Translate `before`, the pass and `after`, for the function `name` that takes `arguments`."""
    lines = scope.block(node["before"]) if "before" in node else []
    keep = "output =" if "after" in node else "return"
    into = _into(node, scope, arguments)

    def composed(result: Code) -> list[str]:
        return [f"{keep} kit.write_into({into}, {result.text})" if into else f"{keep} {result.text}"]

    if "operator" in node:
        lines.append(f"{keep} {_dispatch(_operator_call(context, node['operator'], scope), into)}")
    elif "compose" in node:
        lines += scope.block(node["compose"], composed)
    else:
        tensors = {argument.name for argument in arguments if "tensor" in argument.types}
        tensors |= {key for key, state in context.state.items() if state.kind in ("parameter", "buffer")}
        if "formula" in node and "inputs" in node and "before" not in node:
            lines += size_checks(context, scope, name)
        lines.append(f"{keep} {_formulas(context, node, scope, name, tensors, into)}")
    if "after" in node:
        scope.names["output"] = "output"
        lines.append(f"return {scope.expression(node['after']).text}")
    return lines


def settings(context: Context) -> list[Option]:
    """The options that the pass is taken to need: all but those that only shape the state."""
    spec = context.spec
    structural = words([spec.get(key) for key in ("attributes", "parameters", "buffers", "submodules")])
    structural -= pass_words(context)
    options = context.options.values()
    return [o for o in options if o.attribute and o.name not in structural and o.name not in context.state]


def pass_words(context: Context) -> set[str]:
    forward = {k: v for k, v in context.spec["forward"].items() if k not in ("inputs", "output", "setup")}
    called = [check for check in context.spec.get("checks", ()) if "call" in as_list(check.get("at"))]
    if "formula" not in forward:
        return words([forward, called])
    # In a formula, an option that sizes an axis of its own name means that axis.
    axes = {axis for state in context.state.values() for axis in state.axes or ()}
    cases = as_list(forward.pop("formula"))
    conditions = [case.get("when") for case in cases if isinstance(case, dict)]
    return (words(cases) - axes) | words([forward, called, conditions])


def tensor_state(context: Context) -> Iterable[str]:
    return (name for name, state in context.state.items() if state.kind in ("parameter", "buffer"))


def _into(node: Mapping, scope: Scope, arguments: tuple[Argument, ...]) -> str | None:
    inplace = scope.expression(node.get("inplace", False))
    if inplace.known and not inplace.value:
        return None
    if not arguments or "tensor" not in arguments[0].types:
        raise invalid(node.key("inplace"), "'inplace' writes into the first input, so that must be a tensor")
    first = arguments[0].name
    scope.inspected.add(first)
    return first if inplace.known else f"{first} if {inplace.within(source.OR)} else None"


def _operator_call(context: Context, text: Text, scope: Scope) -> list[str]:
    call = parse_expression(text)
    with scope.reading(text):
        path = dotted(call.func if isinstance(call, ast.Call) else call)
        if len(path) < 2:
            raise Refused(call, "expected FILE.NAME or FILE.NAME(arguments), such as pooling.average(input)")
        operator = scope.linked(call, ["operators", *path]).text
        if isinstance(call, ast.Call):
            return [operator, *scope.arguments(call, scope.handed_on)]
        inputs = [name for name, input in context.inputs.items() if "tensor" in input.types]
        keywords = [name for name in context.inputs if name not in inputs]
        keywords += [o.name for o in settings(context) if o.name != context.spec["forward"].get("inplace")]
        return [
            operator,
            *(scope.handed_on(ast.Name(name)).text for name in (*inputs, *tensor_state(context))),
            *(f"{name}={scope.handed_on(ast.Name(name)).text}" for name in keywords),
        ]


def _formulas(
    context: Context, node: Mapping, scope: Scope, name: str, tensors: set[str], into: str | None
) -> str:
    """One expression that dispatches to the first formula whose `when` holds."""
    kind = "formula" if "formula" in node else "elementwise"
    cases = as_list(node[kind])
    if not isinstance(node[kind], list | dict):
        at = position(node[kind], node.key(kind))
        cases = [located(Mapping, {located(Text, "value", at): node[kind]}, at)]
    if not cases or "when" in cases[-1] or any("when" not in case for case in cases[:-1]):
        message = "every formula but the last needs a 'when', and the last has none"
        raise invalid(node.key(kind), message)
    text = ""
    for number, case in enumerate(cases, 1):
        when = scope.expression(case.get("when", True))
        if when.known and not when.value:
            continue
        suffix = "" if when.known else f"_{number}"
        text += _dispatch(FormulaCase(context, node, case, scope, tensors).call(name, suffix), into)
        if when.known:
            break
        text += f" if {when.within(source.OR)} else "
    return text


def _dispatch(arguments: list[str], into: str | None) -> str:
    return f"dispatch({', '.join(arguments + ([f'into={into}'] if into else []))})"
