"""The functions that users call: an entry's own, its method where that differs, and its in-place form."""

import ast
from collections.abc import Mapping

from specnn_generator.language.scope import parse_expression
from specnn_generator.pointwise.entries import Entry
from specnn_generator.pointwise.formulas import inputs_of
from specnn_generator.pointwise_model import Definition
from specnn_generator.reading.document import Text


def method_name(entry: Entry) -> str:
    return entry.name if entry.starts_with_input else f"tensor_{entry.name}"


def function_definitions(entry: Entry, entries: Mapping[str, Entry]) -> list[Definition]:
    name, doc, passed = entry.name, entry.spec.get("doc", ""), entry.passed()
    body, keywords = _body(entry, entries, in_place=False), ("out: Any = None",) * entry.is_public
    if keywords:
        body = ("if out is not None:", f'    return write_out("{name}", out, {name}({passed}))', *body)
    decorator = "rounded_once" if "compose" in entry.spec and not entry.spec.get("takes_half") else ""
    found = [
        Definition(f"def {name}({entry.declared(more=keywords)}) -> {entry.returns}:", body, decorator, doc)
    ]
    as_method = entry.declared(as_method=True)
    if entry.has_method and not entry.starts_with_input:
        header = f"def {method_name(entry)}({as_method}) -> Tensor:"
        found.append(Definition(header, (f"return {name}({passed})",), doc=doc))
    if entry.has_inplace:
        doc = f"`{name}`, with the result written into `input`." if entry.is_public else ""
        found.append(Definition(f"def {name}_({as_method}) -> Tensor:", _body(entry, entries, True), doc=doc))
    return found


def _body(entry: Entry, entries: Mapping[str, Entry], in_place: bool) -> tuple[str, ...]:
    spec, lines = entry.spec, []

    def returned(expression: Text) -> str:
        """In place, a call of another entry on `input` becomes a call of that one's in-place form."""
        match parse_expression(expression):
            case _ if not in_place:
                return f"return {expression}"
            case ast.Call(ast.Name(name), [ast.Name("input"), *_]) if name in entries:
                return f"return {name}_{expression.removeprefix(name)}"
        return f"return in_place({entry.name}, {entry.passed()})"

    for check in spec.get("refuses", ()):
        message = f'{"f" * ("{" in check["message"])}"{check["message"]}"'
        lines += [
            f"if {check['when']}:",
            f"    raise {check.get('raises', 'RuntimeError')}({message})",
        ]
    lines += spec.get("before", "").splitlines()
    for condition, expression in spec.get("instead", {}).items():
        lines += [f"if {condition}:", f"    {returned(expression)}"]
    if "compose" in spec:
        return (*lines, returned(spec["compose"]))
    return (*lines, f"return dispatch({entry.op}, {_promoted(entry)}{', into=input' * in_place})")


def _promoted(entry: Entry) -> str:
    rule, numbers = entry.spec.get("promotion", "common"), inputs_of(entry)[len(entry.operands) :]
    alone = (
        {"common": "as_operand(input)", "floats": "floating(input)"}.get(rule)
        if len(entry.operands) == 1
        else None
    )
    operands = f"promotion.{rule}({', '.join(entry.operands)})"
    if numbers:
        return f"*promotion.with_numbers({f'[{alone}]' if alone else operands}, {', '.join(numbers)})"
    return alone or f"*{operands}"
