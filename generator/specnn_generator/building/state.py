"""The methods that build and initialise parameters, buffers and submodules."""

import ast
from collections.abc import Iterable
from typing import Any

from specnn_generator.building.checks import checks
from specnn_generator.building.context import Context
from specnn_generator.building.declarations import FACTORY, is_its_option
from specnn_generator.language import source
from specnn_generator.language.expressions import Refused
from specnn_generator.language.scope import Scope, parse, parse_expression
from specnn_generator.language.source import guarded, indented, literal, tuple_of
from specnn_generator.model import Argument, Function
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Mapping, Text, located


def state_methods(context: Context) -> list[Function]:
    """`_build_state`, `reset_parameters` and the groups' properties, as far as they have work to do."""
    spec = context.spec
    reset = initialisers(context, [*spec.get("buffers", ()), *spec.get("parameters", ())])
    if "initialize" in spec:
        with context.attempt():
            block = context.module_scope().block(spec["initialize"])
            reset += ["with kit.no_grad():", *indented(block)] if block else []
    build = _construction(context)
    if reset:
        with context.attempt():
            build += _first_reset(context)
    methods = []
    if build:
        dtype = Argument("dtype", FACTORY[1].types)
        methods.append(Function("_build_state", (dtype,), "None", tuple(build), receiver="self"))
    if reset:
        doc = "Give the parameters and buffers their initial values."
        methods.append(Function("reset_parameters", (), "None", tuple(reset), doc, receiver="self"))
    for name, node in spec.get("parameters", {}).items():
        if "each" in node:
            with context.attempt():
                methods.append(_group_property(context, str(name), node))
    return methods


def initialisers(context: Context, names: Iterable[str]) -> list[str]:
    nodes = {**context.spec.get("buffers", {}), **context.spec.get("parameters", {})}
    lines = []
    for name in names:
        with context.attempt():
            node, scope = nodes[name], context.module_scope()
            if "each" in node:
                lines += _group_initialisers(context, node)
            elif "shape" in node:
                call = _init_call(scope, node, f"self.{name}")
                lines += [f"if self.{name} is not None:", f"    {call}"] if "when" in node else [call]
    return lines


def _construction(context: Context) -> list[str]:
    spec, scope = context.spec, context.module_scope(["dtype"], building=True)
    lines = checks(context, "construction", scope, context.owner)
    for name, state in context.state.items():
        with context.attempt():
            if state.kind == "attribute":
                lines.append(f"self.{name} = {scope.expression(spec['attributes'][name]).text}")
            elif state.kind == "submodule":
                lines.append(f'self._add_child("{name}", {scope.expression(spec["submodules"][name]).text})')
            elif state.kind == "buffer":
                lines.append(_buffer(context, scope, name, spec["buffers"][name]))
            elif state.kind == "parameter":
                node = spec["parameters"][name]
                lines.append(_parameter(scope, literal(name), node, _optional_shape(scope, node)))
            else:
                lines += _group(context, spec["parameters"][name])
    return lines


def _first_reset(context: Context) -> list[str]:
    """A parameter that was given a value keeps it."""
    parameters = context.spec.get("parameters", {})
    for node in parameters.values():
        if "value" in node:
            if len(parameters) > 1 or "each" in node:
                raise invalid(node.key("value"), "only a module's sole parameter can have a 'value'")
            value = context.module_scope(building=True).expression(node["value"])
            return [f"if {value.within(source.BIT_OR)} is None:", "    self.reset_parameters()"]
    return ["self.reset_parameters()"]


def _optional_shape(scope: Scope, node: Mapping) -> str:
    when = scope.expression(node.get("when", True))
    if when.known:
        return scope.shape(node["shape"]).text if when.value else "None"
    return f"{scope.shape(node['shape']).within(source.OR)} if {when.within(source.OR)} else None"


def _parameter(scope: Scope, name: str, node: Mapping, shape: str, *extra: str) -> str:
    keywords = [f"{key}={scope.expression(node[key]).text}" for key in ("value", "trainable") if key in node]
    return f"self._add_parameter({', '.join([name, shape, 'dtype', *keywords, *extra])})"


def _buffer(context: Context, scope: Scope, name: str, node: Mapping) -> str:
    persistent = "" if node.get("persistent", True) else ", persistent=False"
    if "shape" in node:
        dtype = literal(node["dtype"]) if "dtype" in node else "dtype"
        return f'self._add_buffer("{name}", {_optional_shape(scope, node)}, {dtype}{persistent})'
    for key in node.keys() & {"init", "when", "dtype"}:
        raise invalid(node.key(key), f"a buffer with a 'value' takes no {key!r}; put it in the value")
    if is_its_option(context, name) and name not in context.options:
        raise invalid(node["value"].at, f"there is no option {name!r} for this buffer to hold; add it")
    return f'self._hold_buffer("{name}", {scope.expression(node["value"]).text}{persistent})'


def _init_call(scope: Scope, node: Mapping, tensor: str) -> str:
    text = node.get("init") or located(Text, "zeros", node.at)
    call = parse_expression(text)
    function = call.func if isinstance(call, ast.Call) else call
    with scope.reading(text):
        if not isinstance(function, ast.Name):
            raise Refused(call, "expected a function of nn.init, such as zeros or uniform(-1, 1)")
        name = scope.linked(call, ["nn", "init", function.id.removesuffix("_") + "_"]).text
        arguments = scope.arguments(call, scope.visit) if isinstance(call, ast.Call) else []
    return f"{name}({', '.join([tensor, *arguments])})"


def _loops(scope: Scope, node: Mapping) -> list[str]:
    """The `for` clauses of a group. They add their variables to `scope`."""
    if "for" not in node:
        raise invalid(node.key("each"), "a group needs a loop; add one such as 'for: i in range(count)'")
    with scope.reading(node["for"]):
        tree = parse(node["for"], "eval", "[0 for {}]").body
        if not isinstance(tree, ast.ListComp) or any(clause.ifs for clause in tree.generators):
            raise Refused(tree, "expected a loop without 'if', such as 'i in range(count)'")
        return [scope.clause(clause) for clause in tree.generators]


def _nested(loops: list[str], body: list[str]) -> list[str]:
    for loop in reversed(loops):
        body = [f"{loop}:", *indented(body or ["pass"])]
    return body


def _group(context: Context, node: Mapping) -> list[str]:
    scope = context.module_scope(building=True)
    loops, body = _loops(scope, node), []
    for name, item in node["each"].items():
        when = scope.expression(item.get("when", True))
        if not when.known or when.value:
            shape = scope.shape(item["shape"]).text
            body += guarded(when, [_parameter(scope, scope.template(name), item, shape, "repeated=True")])
    return _nested(loops, body)


def _group_initialisers(context: Context, node: Mapping) -> list[str]:
    scope = context.module_scope()
    loops, body = _loops(scope, node), []
    for key, item in node["each"].items():
        name = scope.template(key)
        call = _init_call(scope, item, f"getattr(self, {name})")
        body += [f"if hasattr(self, {name}):", f"    {call}"] if "when" in item else [call]
    return _nested(loops, body)


def _group_property(context: Context, name: str, node: Any) -> Function:
    scope = context.module_scope()
    loops = " ".join(_loops(scope, node))
    members = tuple_of(f"getattr(self, {scope.template(key)}, None)" for key in node["each"])
    body = (f"return [{members} {loops}]",)
    return Function(name, (), "list[tuple[Any, ...]]", body, str(node.get("doc", "")), "property", "self")
