"""The methods behind `repr` and `pretty_print`."""

from typing import Any

from specnn_generator.building.context import Context
from specnn_generator.language import source
from specnn_generator.language.source import Code, constant
from specnn_generator.model import Function
from specnn_generator.reading.document import Text, located

_UNPRINTED = frozenset({"tensor", "tensors", "module", "callable"})


def printing_methods(context: Context) -> list[Function]:
    spec = context.spec
    shown = [o.name for o in context.options.values() if o.attribute and _UNPRINTED.isdisjoint(o.types)]
    python = spec.get("repr", [located(Text, name, spec.at) for name in shown])
    methods = []
    for name, fields in (("extra_repr", python), ("_pretty_fields", spec.get("pretty_print", python))):
        with context.attempt():
            if text := _joined(context, fields, cpp=name != "extra_repr"):
                methods.append(Function(name, (), "str", (f"return {text}",), receiver="self"))
    return methods


def _joined(context: Context, fields: list[Any], *, cpp: bool) -> str | None:
    scope = context.module_scope()

    def show(field: Text) -> Code:
        option = context.options.get(field.removeprefix("options."))
        code = scope.expression(field)
        if option and option.length is not None:
            return Code(f"kit.cpp_sizes({code.text}, {context.length(option)})")
        if option and "float" in option.types and "int" not in option.types:
            return Code(f"kit.cpp_float({code.text})")
        return Code(f"kit.cpp_text({code.text})")

    parts = []
    for field in fields:
        text, when = field, constant(True)
        if isinstance(field, dict):
            text, when = field["show"], scope.expression(field.get("when", True))
        absent = text in context.spec.get("options", ()) and text not in context.options
        if absent or (when.known and not when.value):
            continue
        if text.isidentifier():
            text = located(Text, f"{text}={{{'options.' * (text in scope.options)}{text}}}", text.at)
        template = scope.template(text, show=show if cpp else None)
        parts.append(template if when.known else f'{template} if {when.within(source.OR)} else ""')
    if len(parts) < 2:
        return parts[0] if parts else None
    return f"kit.join_fields({', '.join(parts)})"
