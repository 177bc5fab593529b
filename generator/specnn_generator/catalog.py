"""Loads all of a project's specs into the frozen model."""

import keyword
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from specnn_generator.building.context import Context
from specnn_generator.building.inheritance import essence, with_inheritance
from specnn_generator.building.members import build_member, class_names, function_names, module_names
from specnn_generator.building.namespaces import MODULES, Namespaces
from specnn_generator.language.linker import Linker
from specnn_generator.model import (
    Catalog,
    Export,
    Formula,
    Function,
    ModuleClass,
    OptionsClass,
    SpecFile,
)
from specnn_generator.pointwise.entries import PACKAGE
from specnn_generator.pointwise.files import pointwise_files
from specnn_generator.problems import InvalidInput, Position, Problem, unknown
from specnn_generator.project import Project
from specnn_generator.reading.families import Family, read_family
from specnn_generator.standin import torch_namespaces

_MAX_STEM = 100
_RESERVED_STEMS = ("index", "coverage")  # Reference pages of their own.


def load_catalog(project: Project) -> Catalog:
    """Return the model, or raise `InvalidInput` with every problem that was found."""
    problems: list[Problem] = []
    families = []
    for path in project.spec_files:
        try:
            families.append(read_family(project, path))
        except InvalidInput as error:
            problems += error.problems
    complete = not problems
    namespaces = Namespaces(project.package, problems)
    stems = _stems(project, [family.path for family in families if family.members], problems)
    _export(families, stems, namespaces)
    _gather(project, families, stems, namespaces, complete=complete)
    pointwise = pointwise_files(project, families, namespaces, problems)
    for family in families if not problems else ():
        namespaces.add_out(family.document)
    generated = {f"{PACKAGE}.{family.path.stem}" for family in families if "pointwise" in family.document}
    linker = Linker(project, namespaces.names(), complete=complete)
    for exports in namespaces.exports.values():
        for export, at in exports.values():
            if export.source not in generated and (
                fault := linker.export_fault(export.source, export.original)
            ):
                problems.append(Problem(at, fault))
    builders: dict[str, OptionsClass] = {}
    files = [
        _build_file(family, stems[family.path], linker, builders, problems)
        for family in families
        if family.members
    ]
    # A base whose own spec has a fault would be reported as unknown.
    related = () if problems else with_inheritance(files, problems)
    torch = torch_namespaces(families, namespaces, linker)
    catalog = Catalog(related, namespaces.model(), namespaces.tensor_members.model(), pointwise, torch)
    if problems:
        raise InvalidInput(*problems)
    return catalog


def _export(families: list[Family], stems: dict[Path, str], namespaces: Namespaces) -> None:
    shared = {member.spec.get("options_class") for family in families for member in family.members}
    exported = set()
    for family in families:
        namespaces.add_manifest(family.document)
        for member in family.members:
            source = f"{namespaces.package}.{MODULES}.{stems[family.path]}"
            for namespace, names in (("nn", class_names), ("nn.functional", function_names)):
                for name in names(member.spec):
                    if name not in shared or name not in exported:  # The first file defines a shared class.
                        export = Export(str(name), source, str(name), lazy=True, generated=True)
                        namespaces.add(f"{namespaces.package}.{namespace}", export, name.at)
                        exported.add(name)


def _gather(
    project: Project,
    families: list[Family],
    stems: dict[Path, str],
    namespaces: Namespaces,
    *,
    complete: bool,
) -> None:
    """Export the classes of spec files, bases included, in the further namespaces that `gathers` names."""
    files = {f.path.relative_to(project.specs).with_suffix("").as_posix(): f for f in families if f.members}
    for namespace, patterns in (pair for f in families for pair in f.document.get("gathers", {}).items()):
        for pattern in patterns if namespaces.is_inside(namespace) else ():
            matches = [family for name, family in files.items() if fnmatchcase(name, pattern)]
            if not matches and complete:
                namespaces.problems.append(Problem(pattern.at, unknown("spec file", pattern, files)))
            for family in matches:
                source = f"{project.package}.{MODULES}.{stems[family.path]}"
                for spec in (member.spec for member in family.members):
                    for name in filter(None, [*module_names(spec), spec.get("common")]):
                        export = Export(str(name), source, str(name), lazy=True, generated=True)
                        namespaces.add(str(namespace), export, name.at)


def _stems(project: Project, paths: list[Path], problems: list[Problem]) -> dict[Path, str]:
    """Name the generated files after their specs, in letters that are safe anywhere."""
    stems: dict[Path, str] = {}
    owners: dict[str, Path] = {}
    for path in paths:
        relative = path.relative_to(project.specs).with_suffix("").as_posix()
        stem = re.sub(r"[^a-z0-9]+", "_", relative.lower()).strip("_")[:_MAX_STEM]
        if not stem.isidentifier() or stem in _RESERVED_STEMS or keyword.iskeyword(stem):
            stem = f"spec_{stem}"
        if stem in owners:
            message = f"this file and {project.shown(owners[stem])} would both generate {stem}.py; rename one"
            problems.append(Problem(Position(project.shown(path)), message))
        stems[path], owners[stem] = stem, path
    return stems


def _build_file(
    family: Family, stem: str, linker: Linker, builders: dict[str, OptionsClass], problems: list[Problem]
) -> SpecFile:
    """`builders` holds the Options classes of earlier files, and gains those of this one."""
    specs = []
    defined: dict[str, Any] = {}

    def define(name: str, value: Any, at: Position) -> None:
        """Members may share a definition, but only if they agree on it."""
        first = defined.setdefault(name, value)
        if first is not value and (isinstance(value, ModuleClass) or essence(first) != essence(value)):
            message = f"members of this family define {name!r} differently; give each its own name"
            problems.append(Problem(at, message + ", such as one with {dims} in it"))

    for member in family.members:
        context = Context(member, linker, problems)
        spec, functions, classes = build_member(context)
        at = spec.at if spec else member.spec.at
        for formula in context.formulas:
            define(formula.name, formula, at)
        for function in functions:
            define(function.name, function, at)
        specs += [spec] if spec else []
        for module in classes:
            define(module.options_class.name, module.options_class, at)
            define(module.name, module, at)
            if module.public and module.options_class.name != f"{module.name}Options":
                define(f"{module.name}Options", module.options_class.name, at)

    for name, value in defined.items():
        if isinstance(value, OptionsClass) and builders.setdefault(name, value) is not value:
            if essence(builders[name]) != essence(value):
                message = f"another spec gives {name} other options; make them agree, or rename the class"
                problems.append(Problem(specs[0].at if specs else family.document.at, message))
            defined[name] = linker.resolve(["nn", name])

    def all_of(kind: type) -> tuple[Any, ...]:
        return tuple(value for value in defined.values() if isinstance(value, kind))

    return SpecFile(
        source=linker.project.shown(family.path),
        stem=stem,
        specs=tuple(specs),
        formulas=all_of(Formula),
        functions=all_of(Function),
        options_classes=all_of(OptionsClass),
        aliases=tuple((name, value) for name, value in defined.items() if isinstance(value, str)),
        classes=all_of(ModuleClass),
    )
