"""The filters that templates use to turn parts of the model into text."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any

from specnn_formula import printing
from specnn_generator.language.source import annotation, literal
from specnn_generator.model import Argument, Formula, Function, Namespace, Option
from specnn_generator.pointwise_model import PointwiseFile
from specnn_generator.writing import layout
from specnn_generator.writing.imports import import_lines, name_class, natural

_MARKUP = re.compile(r"(`[^`\n]+`)|[\\`*<>\[\]#&~]|(?<!\w)_|_(?!\w)|^[-+=]", re.MULTILINE)


def signature(function: Function) -> str:
    def declared(argument: Argument) -> str:
        typed = f"{argument.name}: {annotation(argument.types, argument=True)}"
        return typed if argument.default is None else f"{typed} = {argument.default}"

    parts = [function.receiver] * bool(function.receiver) + _starred(function, declared)
    return f"def {function.name}({', '.join(parts)}) -> {function.returns}:" + " ..." * (not function.body)


def call_form(function: Function, name: str | None = None) -> str:
    """The signature as a caller thinks of it, without types."""
    parts = _starred(function, lambda a: a.name if a.default is None else f"{a.name}={a.default}")
    return f"{name or function.name}({', '.join(parts)})"


def _starred(function: Function, show: Callable[[Argument], str]) -> list[str]:
    named = [show(argument) for argument in function.arguments if argument.keyword_only]
    unnamed = [show(argument) for argument in function.arguments if argument.positional_only]
    either = [show(a) for a in function.arguments if not a.keyword_only and not a.positional_only]
    return unnamed + ["/"] * bool(unnamed) + either + ["*"] * bool(named) + named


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


def gradient_steps(formula: Formula) -> list[str]:
    """The gradient of each tensor that has one, after the values that they share."""
    trees = formula.trees
    gradients = trees.backward(trees.differentiable).results
    names = printing.shared_names([result.value for result in gradients.values()], formula.lets)
    steps = [
        f"{name} = {printing.text(node, names)}" for node, name in names.items() if node not in formula.lets
    ]
    return steps + [
        f"{name} = {names.get(value) or printing.text(value, names)}"
        for name, (_, value) in gradients.items()
    ]


def eager_imports(namespace: Namespace, with_kit: object) -> str:
    kit = [("specnn_runtime", "kit as _kit")] if with_kit else []
    return "\n".join(import_lines(kit + _imported(namespace, lazy=False)))


def lazy_imports(namespace: Namespace) -> str:
    """What type checkers see in place of the lazy names."""
    entries = [(namespace.name, child) for child in namespace.children]
    for source, entry in _imported(namespace, lazy=True):
        unlisted = entry.startswith("__") and " as " not in entry
        entries.append((source, f"{entry} as {entry}" if unlisted else entry))
    return "\n".join(import_lines(entries, indent="    "))


def _imported(namespace: Namespace, *, lazy: bool) -> list[tuple[str, str]]:
    exports = [export for export in namespace.exports if export.lazy == lazy]
    return [(e.source, e.name if e.name == e.original else f"{e.original} as {e.name}") for e in exports]


def pointwise_imports(file: PointwiseFile) -> str:
    standard = [entry for entry in file.imports if not entry[0].startswith("specnn")]
    groups = (standard, [entry for entry in file.imports if entry not in standard])
    return "\n\n".join("\n".join(import_lines(group)) for group in groups if group)


def all_names(namespace: Namespace) -> str:
    """Without names such as `__version__`, which `import *` would overwrite in the importer."""
    exported = [e.name for e in namespace.exports if not (e.lazy and e.name.startswith("__"))]
    names = [*namespace.children, *exported]
    return literal(sorted(names, key=lambda name: (name_class(name), natural(name))))


def lazy_table(namespace: Namespace) -> str:
    """The lazy names, by the module that defines them. Inner namespaces come under their parent.

    Then those of them that take `out`.
    """
    table = {namespace.name: list(namespace.children)} if namespace.children else {}
    for source, entry in _imported(namespace, lazy=True):
        table.setdefault(source, []).append(entry)
    sources = ", ".join(f"{literal(source)}: {literal(table[source])}" for source in sorted(table))
    with_out = [export.name for export in namespace.exports if export.takes_out]
    return "{" + sources + "}" + f", takes_out={literal(with_out)}" * bool(with_out)


@functools.cache
def markdown(text: str) -> str:
    """Make text stay text in Markdown. Only `code spans` keep their meaning."""
    printable = "".join(c if c.isprintable() or c == "\n" else " " for c in text.strip())
    return _MARKUP.sub(lambda match: match[1] or "\\" + match[0], printable)


@functools.cache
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
        gradient_steps,
        layout.code,
        layout.docstring,
        lazy_imports,
        lazy_table,
        literal,
        markdown,
        pointwise_imports,
        signature,
    )
}
