"""The filters that templates use to turn parts of the model into text."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from specnn_generator.language.source import annotation, literal
from specnn_generator.model import Argument, Function, Namespace, Option
from specnn_generator.writing import layout
from specnn_generator.writing.imports import import_lines, name_class, natural


def signature(function: Function) -> str:
    def declared(argument: Argument) -> str:
        typed = f"{argument.name}: {annotation(argument.types, argument=True)}"
        return typed if argument.default is None else f"{typed} = {argument.default}"

    parts = [function.receiver] * bool(function.receiver) + _starred(function, declared)
    return f"def {function.name}({', '.join(parts)}) -> {function.returns}:"


def call_form(function: Function, name: str | None = None) -> str:
    """The signature as a caller thinks of it, without types."""
    parts = _starred(function, lambda a: a.name if a.default is None else f"{a.name}={a.default}")
    return f"{name or function.name}({', '.join(parts)})"


def _starred(function: Function, show: Callable[[Argument], str]) -> list[str]:
    named = [show(argument) for argument in function.arguments if argument.keyword_only]
    return [show(a) for a in function.arguments if not a.keyword_only] + ["*"] * bool(named) + named


def described(doc: str, arguments: Iterable[Argument]) -> str:
    """A docstring's text: the doc, then the arguments that have one."""
    entries = [f"    {a.name}: {' '.join(a.doc.split())}" for a in arguments if a.doc.strip()]
    return "\n\n".join(filter(None, [doc.strip(), "\n".join(["Args:", *entries]) if entries else ""]))


def field(option: Option) -> str:
    """The declaration of an option in its Options class."""
    types = [name for name in option.types if name != "None" or not option.default_from]
    details = {
        "expand": option.length if option.expand else None,
        "attribute": option.attribute if option.attribute != option.name else None,
    }
    keywords = "".join(f", {key}={literal(value)}" for key, value in details.items() if value is not None)
    return (
        f"{option.name}: kit.Field[{annotation(types)}] = kit.Field({literal(' | '.join(types))}{keywords})"
    )


def eager_imports(namespace: Namespace, with_kit: object) -> str:
    kit = [("specnn_runtime", "kit as _kit")] if with_kit else []
    return "\n".join(import_lines(kit + _imported(namespace, lazy=False)))


def lazy_imports(namespace: Namespace) -> str:
    """What type checkers see in place of the lazy names."""
    children = [(namespace.name, child) for child in namespace.children]
    return "\n".join(import_lines(children + _imported(namespace, lazy=True), indent="    "))


def _imported(namespace: Namespace, *, lazy: bool) -> list[tuple[str, str]]:
    exports = [export for export in namespace.exports if export.lazy == lazy]
    return [(e.source, e.name if e.name == e.original else f"{e.original} as {e.name}") for e in exports]


def all_names(namespace: Namespace) -> str:
    names = [*namespace.children, *(export.name for export in namespace.exports)]
    return literal(sorted(names, key=lambda name: (name_class(name), natural(name))))


def lazy_table(namespace: Namespace) -> str:
    table = {child: f"{namespace.name}.{child}" for child in namespace.children}
    table |= {
        export.name: f"{export.source}:{export.original}" for export in namespace.exports if export.lazy
    }
    return "{" + ", ".join(f"{literal(name)}: {literal(origin)}" for name, origin in table.items()) + "}"


def markdown(text: str) -> str:
    """Make text stay text in Markdown. Only `code spans` keep their meaning."""

    def escape(match: re.Match[str]) -> str:
        return match[0] if match[1] else "".join(c if c.isalnum() or c == " " else "\\" + c for c in match[0])

    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text.strip())
    return re.sub(
        r"(`[^`\n]+`)|[\\`*<>\[\]#&~]|(?<!\w)_|_(?!\w)|^[-+=]", escape, printable, flags=re.MULTILINE
    )


def cell(text: str) -> str:
    return markdown(" ".join(text.split())).replace("|", "\\|")


def code_cell(text: str | None) -> str:
    return cell(f"`{text.replace('`', chr(39))}`") if text else ""


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        all_names,
        call_form,
        cell,
        code_cell,
        described,
        eager_imports,
        field,
        layout.code,
        layout.docstring,
        lazy_imports,
        lazy_table,
        literal,
        markdown,
        signature,
    )
}
