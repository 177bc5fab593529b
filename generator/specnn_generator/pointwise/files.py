"""Builds a runtime file from each spec file that has entries under `pointwise`, and exports their names."""

import ast
import builtins
import symtable
from collections.abc import Iterator, Mapping

from specnn_generator.building.namespaces import Namespaces
from specnn_generator.language.linker import BUILT_IN
from specnn_generator.model import Export
from specnn_generator.pointwise.entries import PACKAGE, Entry
from specnn_generator.pointwise.formulas import Formulas
from specnn_generator.pointwise.functions import function_definitions, method_name
from specnn_generator.pointwise_model import Definition, PointwiseFile, PointwiseFunction
from specnn_generator.problems import InvalidInput, Problem, invalid, unknown
from specnn_generator.project import Project
from specnn_generator.reading.families import Family, plain

# What generated code may use without saying so under `uses`.
_PROVIDED = {
    name: module
    for module, names in {
        "typing": ["Any"],
        "specnn_formula": ["maths"],
        "specnn_formula.tree": ["Node", "Value"],
        "specnn_runtime._operators.formula.libraries": ["numpy", "scipy"],
        "specnn_runtime._tensor.dispatching": ["dispatch"],
        "specnn_runtime._tensor.pointwise": ["pointwise"],
        "specnn_runtime._tensor.tensor": ["Tensor", "as_operand"],
        PACKAGE: ["promotion"],
        f"{PACKAGE}.operands": ["Number", "Operand", "floating", "rounded_once"],
        f"{PACKAGE}.outputs": ["in_place", "write_out"],
    }.items()
    for name in names
}


def pointwise_files(
    project: Project, families: list[Family], namespaces: Namespaces, problems: list[Problem]
) -> tuple[PointwiseFile, ...]:
    families = [family for family in families if "pointwise" in family.document]
    try:
        if families and project.package != BUILT_IN:
            message = "only specnn's own specs can add tensor functions; write a module with a formula"
            raise invalid(families[0].document.key("pointwise"), message)
        by_file = [[*_entries(family)] for family in families]
        entries: dict[str, Entry] = {}
        for entry in (entry for own in by_file for entry in own):
            if entries.setdefault(entry.name, entry) is not entry:
                raise invalid(
                    entry.key.at, f"{entry.name} is already defined at {entries[entry.name].key.at}"
                )
            if entry.is_public:
                _export(entry, namespaces)
        return tuple(
            _file(project, family, own, entries) for family, own in zip(families, by_file, strict=True)
        )
    except InvalidInput as error:
        problems += error.problems
        return ()


def _entries(family: Family) -> Iterator[Entry]:
    for key, spec in family.document["pointwise"].items():
        yield Entry(key, spec, family.document.get("defaults", {}), family.path.stem)


def _export(entry: Entry, namespaces: Namespaces) -> None:
    def export(name: str, original: str) -> Export:
        return Export(name, entry.module, original, lazy=True)

    def member(kind: str, name: str, original: str) -> None:
        namespaces.tensor_members.add(kind, export(name, original), entry.key.at)

    for path in (entry.key, *entry.spec.get("aliases", ())):
        namespace, _, name = f"{BUILT_IN}.{path}".rpartition(".")
        namespaces.add(namespace, export(name, entry.name), path.at)
        if entry.has_method and namespace == BUILT_IN:
            member("methods", name, method_name(entry))
            if entry.has_inplace:
                member("methods", f"{name}_", f"{entry.name}_")
            if entry.has_inplace and entry.starts_with_input and "operator" not in entry.spec:
                namespaces.add(namespace, export(f"{name}_", f"{entry.name}_"), path.at)
    if symbol := entry.spec.get("operator"):
        member("operators" if len(entry.operands) > 1 else "methods", f"__{symbol}__", entry.name)
        # Python reflects a comparison by itself.
        if len(entry.operands) > 1 and entry.spec.get("promotion") != "comparing":
            member("operators", f"__i{symbol}__", f"{entry.name}_")
            member("reflected_operators", f"__r{symbol}__", entry.name)


def _file(project: Project, family: Family, own: list[Entry], entries: Mapping[str, Entry]) -> PointwiseFile:
    uses = {name: module for module, names in family.document.get("uses", {}).items() for name in names}
    homes = (
        {name: e.module for e in entries.values() for name in (e.name, f"{e.name}_", e.op)} | _PROVIDED | uses
    )
    called = " ".join(str(e.spec.get(key, "")) for e in own for key in ("instead", "compose"))
    definitions, functions, imports = [], [], set()
    for entry in own:
        formulas = Formulas(entry, entries) if "formula" in entry.spec else None
        found = formulas.definitions() if formulas else []
        # A private entry that only formulas call needs nothing but its operator.
        found += function_definitions(entry, entries) if entry.is_public or f"{entry.name}(" in called else []
        for name in _globals_in(entry, found):
            if name not in homes and not hasattr(builtins, name):
                raise invalid(entry.key.at, unknown("name", name, homes) + "; list others under 'uses'")
            imports |= {(str(homes[name]), name)} if homes.get(name, entry.module) != entry.module else set()
        definitions += found
        functions += [_described(entry, formulas)] if entry.is_public else []
    source = project.shown(family.path)
    return PointwiseFile(source, family.path.stem, (*sorted(imports),), (*definitions,), (*functions,))


def _globals_in(entry: Entry, definitions: list[Definition]) -> set[str]:
    code = "\n".join(f"{d.decorator}\n" + "\n    ".join([d.header, *d.body]) for d in definitions)
    try:
        tables = [symtable.symtable(code, entry.name, "exec")]
    except SyntaxError as error:
        raise invalid(
            entry.key.at, f"{(error.text or '').strip()!r} is not valid Python: {error.msg}"
        ) from None
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    return {symbol.get_name() for symbol in symbols if symbol.is_global() and symbol.is_referenced()}


def _described(entry: Entry, formulas: Formulas | None) -> PointwiseFunction:
    spec = entry.spec
    steps = [f"{name} = {value}" for name, value in spec.get("let", {}).items()]
    return PointwiseFunction(
        name=str(entry.key),
        doc=str(spec["doc"]),
        parameters=ast.unparse(entry.syntax.args),
        operands=tuple(entry.operands),
        kind=formulas.library() or "formula" if formulas else "compose",
        formula="; ".join([*steps, spec.get("formula") or spec["compose"]]),
        derivatives=tuple(f"{name}: {slope}" for name, slope in spec.get("derivatives", {}).items()),
        aliases=plain(spec.get("aliases", ())),
        has_method=entry.has_method,
        has_inplace=entry.has_inplace,
        examples=tuple({str(k): plain(v) for k, v in case.items()} for case in spec.get("examples", [{}])),
    )
