"""The Options class, the Module class and its lazy subclass."""

from dataclasses import replace
from typing import Any

from specnn_generator.building.checks import conversions, defaults, listed_check
from specnn_generator.building.context import Context, tensor_conversions
from specnn_generator.building.declarations import member_name, require_defaults_last, typed_literal
from specnn_generator.building.printing import printing_methods
from specnn_generator.building.signatures import Signature, parse_signature
from specnn_generator.building.state import initialisers, state_methods
from specnn_generator.language.source import annotation, checked_global, literal
from specnn_generator.model import Argument, Function, ModuleClass, Option, OptionsClass, State
from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Mapping, Text

_IGNORED = (Argument("*args", ("any",)), Argument("**kwargs", ("any",)))
_STATE_TYPES = {"parameter": "Parameter", "buffer": "Tensor"}


def is_public(spec: Mapping) -> bool:
    """Whether `nn` exports a member's classes."""
    return not (spec.get("abstract") and spec.get("module", "").startswith("_"))


def module_class(context: Context, arguments: tuple[Argument, ...], forward: Function | None) -> ModuleClass:
    spec = context.spec
    methods = state_methods(context)
    builds = any(method.name == "_build_state" for method in methods)
    for key, node in spec.get("methods", {}).items():
        with context.attempt():
            methods.append(_method(context, key, node))
    options_class = _options_class(
        context,
        checked_global(spec["options_class"]) if "options_class" in spec else f"{context.name}Options",
        arguments,
    )
    return ModuleClass(
        name=context.name,
        doc=str(spec.get("doc", "")),
        bases=(spec.get("base", "kit.SpecModule"),),
        options_class=options_class,
        constructor=_constructor(context, arguments, options_class, builds),
        settings=_settings(context, context.name, options_class),
        annotations=_annotations(context),
        methods=(*methods, *filter(None, [forward]), *printing_methods(context)),
        at=spec.key("base" if "base" in spec else "module"),
        public=is_public(spec),
        abstract=spec.get("abstract", False),
        common=checked_global(spec["common"]) if "common" in spec else None,
    )


def lazy_class(context: Context, ordinary: ModuleClass) -> ModuleClass:
    node = context.spec["lazy"]
    name, inferred, changed = checked_global(node["module"]), node["infer"], node.get("defaults", {})
    for key in (*inferred, *changed):
        if key not in context.options:
            raise invalid(key.at, unknown("option", key, context.options))
    arguments = tuple(
        replace(a, default=literal(typed_literal(changed[a.name], a.types, changed.key(a.name))))
        if a.name in changed
        else a
        for a in ordinary.constructor.arguments
        if a.name not in inferred
    )
    require_defaults_last(arguments, node.key("defaults"))
    options_class = _options_class(context, f"{name}Options", arguments)
    # Until it is known, an inferred option holds the least value that its check accepts.
    passed = [f"{key}={literal(max(context.spec['options'][key].get('min', 0), 0))}" for key in inferred]
    passed += [f"{a.name}={a.name}" for a in arguments]
    constructor = Function(
        "__init__",
        arguments,
        "None",
        (f"super().__init__({', '.join(passed)})",),
        decorator=f"kit.accepts({options_class.name})",
        receiver="self",
    )
    scope, inputs = context.module_scope(context.inputs), tuple(context.inputs.values())
    values = ", ".join(f'"{key}": {scope.expression(value).text}' for key, value in inferred.items())
    body = (
        *tensor_conversions(inputs, scope, context.owner if ordinary.common else name),
        f"return {{{values}}}",
    )
    return ModuleClass(
        name=name,
        doc=f"A `{context.name}` that takes {' and '.join(inferred)} from its first input.",
        bases=("kit.LazyModule", context.name),
        options_class=options_class,
        constructor=constructor,
        settings=(*_settings(context, name, options_class), f"cls_to_become = {context.name}"),
        annotations=(),
        methods=(Function("_infer_options", inputs, "dict[str, Any]", body, receiver="self"),),
        at=node.at,
        common=ordinary.common and f"_Lazy{ordinary.common.lstrip('_')}",
    )


def _options_class(context: Context, name: str, arguments: tuple[Argument, ...]) -> OptionsClass:
    options = [argument for argument in arguments if isinstance(argument, Option) and argument.attribute]
    values = ", ".join(f"{option.name}={option.name}" for option in options)
    body = (*defaults(context, options), f"super().__init__({values})")
    constructor = Function("__init__", tuple(options), "None", body, receiver="self")
    return OptionsClass(name, tuple(options), constructor, public=is_public(context.spec))


def _constructor(
    context: Context, arguments: tuple[Argument, ...], options_class: OptionsClass, builds: bool
) -> Function:
    body = ["super().__init__()", *conversions(context, context.options, expand=True)]
    if options_class.options:
        body.append(
            f"self._store_options({', '.join(f'{o.attribute}={o.name}' for o in options_class.options)})"
        )
    if len(arguments) > len(context.options):
        body.append("self._build_on(device, dtype)")
    elif builds:
        body.append("self._build_state(None)")
    if context.spec.get("ignores_arguments"):
        if arguments:
            at = context.spec.key("ignores_arguments")
            raise invalid(at, "a module that ignores its arguments cannot take any; remove this key")
        arguments = _IGNORED
    decorator = f"kit.accepts({options_class.name})" if options_class.options or arguments != _IGNORED else ""
    return Function("__init__", arguments, "None", tuple(body), decorator=decorator, receiver="self")


def _settings(context: Context, name: str, options_class: OptionsClass) -> tuple[str, ...]:
    namespace = context.linker.project.cpp_namespace
    named = [f"_libtorch_name = {literal(f'{namespace}::{name}Impl')}"]
    rank = [f"_dims = {context.constants.get('dims')}"]
    is_named = bool(namespace) and not context.spec.get("abstract")
    return (*named * is_named, f"_options_class = {options_class.name}", *rank * context.shares_ranks)


def _annotations(context: Context) -> tuple[str, ...]:
    types = {
        option.attribute: _stored_type(context, option)
        for option in context.options.values()
        if option.attribute
    }
    types |= {name: _state_type(state) for name, state in context.state.items() if state.kind != "group"}
    types |= {"_dims": "int"} if context.shares_ranks else {}
    return tuple(f"{name}: {text}" for name, text in types.items())


def _stored_type(context: Context, option: Option) -> str:
    if "convert" in context.spec["options"][option.name] and len(option.types) > 1:
        return "Any"  # The conversion settles on one of the types, and only it knows which.
    types = [name for name in option.types if name != "None" or not option.default_from]
    text = annotation(types)
    return text.replace("int | Sequence[int]", "tuple[int, ...]") if option.expand else text


def _state_type(state: State) -> str:
    if state.kind not in _STATE_TYPES:
        return "Any"
    return _STATE_TYPES[state.kind] + " | None" * state.optional


def _method(context: Context, key: Text, node: Any) -> Function:
    generates_reset = context.spec.keys() & {"parameters", "buffers", "initialize"}
    name = str(key) if key == "reset_parameters" and not generates_reset else member_name(context, key)
    kind = str(node.get("kind", "method"))
    if name in context.state or name in context.options:
        raise invalid(key.at, f"the method {name!r} has the name of an option or of state; rename one")
    arguments, returns = (
        parse_signature(context, node["signature"]) if "signature" in node else Signature((), None)
    )
    names = [argument.name for argument in arguments]
    if "resets" in node:
        known = [*context.spec.get("buffers", ()), *context.spec.get("parameters", ())]
        for target in node["resets"]:
            if target not in known:
                raise invalid(target.at, unknown("parameter or buffer", target, known))
        body = initialisers(context, node["resets"])
    else:
        scope = context.scope(["cls", *names]) if kind == "classmethod" else context.module_scope(names)
        owner = context.name if kind == "classmethod" else context.owner
        body = [
            line for check in node.get("checks", ()) for line in listed_check(context, check, scope, owner)
        ]
        body += scope.block(node["body"]) if "body" in node else []
        body = tensor_conversions(arguments, scope, f"{owner}.{name}") + body
    gives_value = any(line.lstrip().startswith("return ") for line in body)
    return Function(
        name,
        arguments,
        returns or ("Any" if gives_value else "None"),
        tuple(body or ["pass"]),
        str(node.get("doc", "")),
        decorator="" if kind == "method" else kind,
        receiver="cls" if kind == "classmethod" else "self",
    )
