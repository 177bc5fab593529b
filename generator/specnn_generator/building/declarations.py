"""Reads what a member declares: its options, state and inputs."""

import itertools
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from specnn_generator.building.context import Context
from specnn_generator.language.source import checked_name, literal, parse_types
from specnn_generator.model import Argument, Input, Option, State
from specnn_generator.problems import Position, flag_advice, invalid, unknown
from specnn_generator.reading.document import Mapping, Text
from specnn_generator.reading.families import plain

FACTORY = (
    Argument("device", ("device", "None"), "None", doc="Where the parameters live: the CPU or 'meta'."),
    Argument("dtype", ("dtype", "None"), "None", doc="The dtype of the parameters."),
)
_MODULE_ATTRIBUTES = (
    "training forward train eval to type float double half cpu cuda apply parameters buffers modules "
    "children state_dict load_state_dict zero_grad extra_repr reset_parameters device dtype args kwargs "
    "_parameters _buffers _modules _repeated _options _fields _values _module _read _write"
)
_TAKEN = frozenset(_MODULE_ATTRIBUTES.split())
_STATE_KINDS = {"attributes": "attribute", "parameters": "parameter", "buffers": "buffer"}
_DEFAULTS = ("default", "default_expression", "default_from")
_LITERAL_TYPES: dict[type, set[str]] = {
    type(None): {"None"},
    bool: {"bool"},
    int: {"int", "float", "sizes", "partial_sizes"},
    float: {"float"},
    str: {"str"},
    tuple: {"ints", "floats", "sizes", "partial_sizes"},
}


def declare(context: Context) -> None:
    spec = context.spec
    for section, kind in {**_STATE_KINDS, "submodules": "submodule"}.items():
        for key, node in spec.get(section, {}).items():
            with context.attempt():
                if key in context.state:
                    raise invalid(key.at, f"{key!r} is already a {context.state[key].kind}; rename one")
                context.state[str(key)] = _state(member_name(context, key), kind, node)
    for key, node in spec.get("options", {}).items():
        with context.attempt():
            if context.applies(node):
                context.options[str(key)] = _option(context, key, node)
    for key, node in spec.get("forward", {}).get("inputs", {}).items():
        with context.attempt():
            if key in context.options or key in context.state:
                raise invalid(key.at, f"the input {key!r} has the name of an option or of state; rename one")
            context.inputs[str(key)] = _input(key, node)


def order_arguments(context: Context) -> tuple[Argument, ...]:
    """Put the options in the constructor's order, and return all of its arguments."""
    spec = context.spec
    arguments: dict[str, Argument] = dict(context.options)
    if spec.get("factory", "module" in spec and ("parameters" in spec or "submodules" in spec)):
        arguments |= {argument.name: argument for argument in FACTORY}
    forms = spec.get("constructors", [])
    leading: list[Text] = max(forms, key=len, default=[])
    for form in forms:
        if form != leading[: len(form)]:
            raise invalid(form.at, "every constructor form must be the start of the longest; reorder it")
    for name in leading:
        if name not in arguments and name not in spec.get("options", ()):
            raise invalid(name.at, unknown("option", name, arguments))
    listed = [name for name in leading if name in arguments]
    for earlier, name in itertools.pairwise(listed):
        if arguments[earlier].keyword_only:
            arguments[name] = replace(arguments[name], keyword_only=True)
    arguments = {name: arguments[name] for name in [*listed, *arguments]}
    ordered = sorted(arguments.values(), key=lambda argument: argument.keyword_only)
    require_defaults_last(ordered, spec.key("options"))
    if context.inputs:
        require_defaults_last(context.inputs.values(), spec["forward"].key("inputs"))
    context.options = {option.name: option for option in ordered if isinstance(option, Option)}
    return tuple(ordered)


def require_defaults_last(arguments: Iterable[Argument], at: Position) -> None:
    optional = None
    for argument in arguments:
        if argument.default is not None and not argument.keyword_only:
            optional = argument.name
        elif optional and not argument.keyword_only:
            message = (
                f"the required {argument.name!r} follows {optional!r}, which has a default; reorder them"
            )
            raise invalid(at, message)


def member_name(context: Context, key: Text) -> str:
    if "module" in context.spec and key in _TAKEN:
        raise invalid(key.at, f"every module already has {key!r}; choose another name")
    return checked_name(key)


def typed_literal(value: Any, types: tuple[str, ...], at: Position) -> Any:
    value = plain(value)
    if "any" not in types and not _LITERAL_TYPES[type(value)].intersection(types):
        advice = ("bool" in types and flag_advice(value)) or "change the value or the type"
        raise invalid(at, f"{value!r} is not of type {' | '.join(types)}; {advice}")
    return value


def is_its_option(context: Context, name: str) -> bool:
    """Whether a buffer or submodule is simply the option of the same name."""
    buffer, submodule = (context.spec.get(section, {}).get(name) for section in ("buffers", "submodules"))
    return name in (submodule, buffer and buffer.get("value"))


def _state(name: str, kind: str, node: Any) -> State:
    if not isinstance(node, dict):
        return State(name, kind, init=str(node))
    if "each" in node:
        return State(name, "group", shape=", ".join(node["each"]), doc=str(node.get("doc", "")))
    shape = node.get("shape", "")
    return State(
        name,
        kind,
        optional="when" in node or "shape" not in node,
        shape=f"[{', '.join(map(str, shape))}]" if isinstance(shape, list) else str(shape),
        init=str(node.get("init", "zeros") if "shape" in node else node["value"]),
        when=str(node.get("when", "")),
        doc=str(node.get("doc", "")),
        axes=tuple(map(str, node["axes"])) if "axes" in node else None,
        sizes=tuple(map(str, shape)) if isinstance(shape, list) else None,
    )


def _option(context: Context, key: Text, node: Mapping) -> Option:
    name, types = member_name(context, key), parse_types(node["type"])
    if name in context.constants:
        raise invalid(key.at, f"{name!r} is already a constant; rename one")
    if sum(kind in node for kind in _DEFAULTS) > 1:
        raise invalid(key.at, f"give only one of the keys {', '.join(_DEFAULTS)}")
    default = None
    if "default" in node:
        default = literal(typed_literal(node["default"], types, node.key("default")))
    elif "default_expression" in node:
        default = context.scope().expression(node["default_expression"]).text
    elif "default_from" in node:
        default, types = "None", tuple(dict.fromkeys([*types, "None"]))
    if node.get("transient"):
        attribute = ""
    else:
        hidden = name in context.state and not is_its_option(context, name)
        attribute = f"_{name}_option" if hidden else name
    return Option(
        name,
        types,
        default,
        keyword_only=node.get("keyword_only", False),
        doc=str(node.get("doc", "")),
        attribute=attribute,
        length=_length(context, node, types),
        expand=node.get("expand", False),
        default_from=plain(node.get("default_from")),
    )


def _length(context: Context, node: Mapping, types: tuple[str, ...]) -> int | None:
    length = None
    if "sizes" in types or "partial_sizes" in types:
        length = context.scope().known(node.get("length", context.constants.get("dims")))
    if ("length" in node or node.get("expand")) and (type(length) is not int or length < 0):
        raise invalid(node.at, "'length' and 'expand' need the type sizes, and a whole 'length' or 'dims'")
    return length


def _input(key: Text, node: Any) -> Input:
    if isinstance(node, list):
        return Input(checked_name(key), ("tensor",), axes=tuple(map(str, node)))
    types = parse_types(node["type"]) if "type" in node else ("tensor",)
    default = None
    if node.get("optional"):
        types, default = tuple(dict.fromkeys([*types, "None"])), "None"
    if "default" in node:
        default = literal(typed_literal(node["default"], types, node.key("default")))
    return Input(
        checked_name(key),
        types,
        default,
        keyword_only=node.get("keyword_only", False),
        doc=str(node.get("doc", "")),
        axes=tuple(map(str, node["shape"])) if "shape" in node else None,
    )
