"""Builds the model of one member of a family."""

from typing import NamedTuple

from specnn_generator.building import cases, functionals
from specnn_generator.building.classes import is_public, lazy_class, module_class
from specnn_generator.building.context import Context
from specnn_generator.building.declarations import declare, order_arguments
from specnn_generator.building.signatures import signature_name
from specnn_generator.language.source import checked_global
from specnn_generator.model import Function, ModuleClass, Output, Spec
from specnn_generator.problems import invalid
from specnn_generator.reading.document import Mapping, Text, located
from specnn_generator.reading.format import KINDS

_MODULE_ONLY = (
    "constructors factory options_class ignores_arguments attributes buffers submodules initialize methods "
    "lazy repr pretty_print base common abstract"
)


class Built(NamedTuple):
    spec: Spec | None
    functions: list[Function]
    classes: list[ModuleClass]


def module_names(spec: Mapping) -> list[Text]:
    return [name for name in (spec.get("module"), spec.get("lazy", {}).get("module")) if name]


def class_names(spec: Mapping) -> list[Text]:
    """The names that a member adds to `nn`."""
    if not is_public(spec):
        return []
    modules = module_names(spec)
    builders = [located(Text, f"{name}Options", name.at) for name in modules]
    return modules + builders + ([spec["options_class"]] if "options_class" in spec else [])


def function_names(spec: Mapping) -> list[Text]:
    """The names that a member adds to `nn.functional`."""
    main = functionals.functional_name(spec)
    inplace = [signature_name(spec["inplace_functional"])] if "inplace_functional" in spec else []
    return ([main] if main else []) + inplace + list(spec.get("functionals", ()))


def build_member(context: Context) -> Built:
    spec, functions, classes = None, [], []
    with context.attempt():
        if context.spec.get("abstract") and "module" in context.spec:
            classes += _build_base(context)
        elif context.spec.keys() - {"functionals", "doc", "dims", "constants"}:
            spec = _build_spec(context)
            classes += filter(None, (spec.module, spec.lazy)) if spec else ()
        if spec and spec.functional:
            functions.append(spec.functional)
        if spec and "inplace_functional" in context.spec:
            functions.append(functionals.inplace_functional(context, spec.functional))
    for key, node in context.spec.get("functionals", {}).items():
        with context.attempt():
            functions.append(functionals.extra_functional(context, key, node))
    return Built(spec, functions, classes)


def _require_outline(node: Mapping) -> None:
    if "module" not in node:
        if not isinstance(node.get("functional"), Text):
            raise invalid(node.at, "the spec has no name; add 'module', or 'functional' for a function alone")
        for key in sorted(node.keys() & _MODULE_ONLY.split()):
            raise invalid(node.key(key), f"{key!r} needs a module; add 'module', or remove this key")
    if "forward" not in node:
        raise invalid(node.at, "the key 'forward' is missing; add it, with 'inputs' and the computation")


def _build_base(context: Context) -> list[ModuleClass]:
    node, problems_before = context.spec, len(context.problems)
    for key in ("functional", "inplace_functional", "lazy"):
        if node.get(key):
            raise invalid(node.key(key), f"an abstract module cannot have {key!r}; remove it")
    context.name = checked_global(node["module"])
    declare(context)
    if len(context.problems) > problems_before:
        return []
    arguments = order_arguments(context)
    forward = functionals.forward_method(context, None, "Any") if "forward" in node else None
    return [module_class(context, arguments, forward)]


def _differences(context: Context) -> tuple[str, ...]:
    """One with a `when` holds for only some members of a family."""
    texts = []
    for entry in context.spec.get("differences", ()):
        entry = entry if isinstance(entry, dict) else {"text": entry}
        if context.scope().expression(entry.get("when", True)).value:
            texts.append(str(entry["text"]))
    return tuple(texts)


def _build_spec(context: Context) -> Spec | None:
    node, problems_before = context.spec, len(context.problems)
    _require_outline(node)
    name = node["module"] if "module" in node else signature_name(node["functional"])
    context.name = checked_global(name)
    functional_name = functionals.checked_functional_name(node)
    declare(context)
    if len(context.problems) > problems_before:  # Every use of a faulty declaration would fail too.
        return None
    arguments = order_arguments(context)
    outputs: tuple[Output, ...] = ()
    with context.attempt():
        outputs = cases.outputs(context)
    returns = functionals.result_annotation(context, outputs)
    functional = functionals.main_functional(context, functional_name, returns) if functional_name else None
    module = lazy = None
    if "module" in node:
        forward = Function("forward", (), returns, ())
        with context.attempt():
            forward = functionals.forward_method(context, functional, returns)
        module = module_class(context, arguments, forward)
        lazy = lazy_class(context, module) if "lazy" in node else None
    return Spec(
        name=context.name,
        at=name.at,
        doc=str(node.get("doc", "")),
        kind=next(kind for kind in KINDS if kind in node["forward"]),
        dims=context.constants.get("dims"),
        options=tuple(context.options.values()),
        state=tuple(context.state.values()),
        inputs=tuple(context.inputs.values()),
        outputs=outputs,
        module=module,
        lazy=lazy,
        functional=functional,
        examples=cases.examples(context, "examples", functional),
        bench=cases.examples(context, "bench", functional),
        reference=str(node["reference"]) if "reference" in node else None,
        differences=_differences(context),
        formulas=tuple(context.formulas),
        doubts=tuple(context.doubts),
    )
