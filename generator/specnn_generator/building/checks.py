"""The statements that check and convert options and inputs."""

from collections.abc import Container
from typing import Any

from specnn_generator.building.context import Context, words
from specnn_generator.language import source
from specnn_generator.language.scope import Scope
from specnn_generator.language.source import Code, guarded, literal
from specnn_generator.model import Option
from specnn_generator.problems import invalid, unknown
from specnn_generator.reading.document import Mapping
from specnn_generator.reading.families import plain
from specnn_generator.reading.schema import as_list


def conversions(context: Context, arguments: Container[str], *, expand: bool) -> list[str]:
    """Apply `default_from`, `convert` and `expand` to the options that are among `arguments`."""
    options = [option for option in context.options.values() if option.name in arguments]
    lines = defaults(context, options)
    for option in options:
        name, node = option.name, context.spec["options"][option.name]
        if "convert" in node and all(n in arguments for n in words(node["convert"]) & context.options.keys()):
            with context.attempt():
                lines.append(f"{name} = {context.scope(context.options).expression(node['convert']).text}")
        if expand and option.expand:
            lines.append(f"{name} = kit.expand({name}, {context.length(option)})")
    return lines


def defaults(context: Context, options: list[Option]) -> list[str]:
    lines = []
    for option in options:
        origin = option.default_from
        if origin is not None and origin not in context.options:
            at = context.spec["options"][option.name]["default_from"].at
            raise invalid(at, unknown("option", origin, context.options))
        if any(other.name == origin for other in options):
            lines += [f"if {option.name} is None:", f"    {option.name} = {origin}"]
    return lines


def checks(context: Context, stage: str, scope: Scope, owner: str) -> list[str]:
    """The options' own checks, then the listed ones, of one stage."""
    lines = []
    for option in context.options.values():
        node = context.spec["options"][option.name]
        value = scope.options.get(option.name) or scope.names.get(option.name)
        if value and stage in as_list(node.get("at", ["construction", "call"])):
            lines += _option_checks(option, node, value, owner)
    for node in context.spec.get("checks", ()):
        if stage in as_list(node.get("at", "construction")):
            lines += listed_check(context, node, scope, owner)
    return lines


def listed_check(context: Context, node: Mapping, scope: Scope, owner: str) -> list[str]:
    with context.attempt():
        if "raises" in node and "warns" in node:
            raise invalid(node.key("warns"), "a check either raises or warns; remove one of the keys")
        when = scope.expression(node.get("when", True))
        if when.known and not when.value:
            return []
        failed = scope.negation(node["require"])
        if not when.known:
            if failed.known and not failed.value:
                return []
            both = f"{when.within(source.AND)} and {failed.within(source.AND)}"
            failed = when if failed.known else Code(both)
        message = scope.template(node["message"], prefix=f"{owner}: ")
        if "warns" in node:
            return guarded(failed, [f"warnings.warn({message}, {node['warns']}, stacklevel=2)"])
        return guarded(failed, [f"raise {node.get('raises', 'ValueError')}({message})"])
    return []


def _option_checks(option: Option, node: Mapping, value: str, owner: str) -> list[str]:
    failures = []
    if "min" in node or "max" in node:
        failures.append(_range_failure(option, node.get("min"), node.get("max"), value))
    if "choices" in node:
        choices = plain(node["choices"])
        condition = f"{value} not in {literal(choices)}"
        if len(option.types) > 1 and all(isinstance(choice, str) for choice in choices):
            condition = f"isinstance({value}, str) and {condition}"
        elif "None" in option.types:
            condition = f"{value} is not None and {condition}"
        failures.append((condition, "one of " + ", ".join(map(repr, choices))))
    lines = []
    for condition, expected in failures:
        text = source.formatted(
            f"{owner}: {option.name} must be {source.braced(expected)}, got {{{value}!r}}"
        )
        lines += [f"if {condition}:", f"    raise {node.get('raises', 'ValueError')}({text})"]
    return lines


def _range_failure(option: Option, least: Any, greatest: Any, value: str) -> tuple[str, str]:
    if least is not None and greatest is not None:
        expected = f"between {least} and {greatest}"
    else:
        expected = f"at least {least}" if greatest is None else f"at most {greatest}"
    if not {"int", "float"}.issuperset(option.types):
        return f"kit.outside({value}, {literal(least)}, {literal(greatest)})", expected
    bounds = (("<", least), (">", greatest))
    return " or ".join(
        f"{value} {op} {literal(bound)}" for op, bound in bounds if bound is not None
    ), expected
