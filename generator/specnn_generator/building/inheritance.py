"""Lets classes share code. Each is built whole, and then leaves out what a base already gives it."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from specnn_generator.model import Argument, Function, Lines, ModuleClass, Option, OptionsClass, SpecFile
from specnn_generator.problems import Problem, unknown

# A class that has no such method of its own needs the default one, not its base's.
_HOOKS = ("_build_state", "extra_repr", "_pretty_fields")
_OPTIONS_SETTING = "_options_class = "


def essence(value: Any) -> Any:
    """A definition without what only documentation and printing use."""
    if isinstance(value, OptionsClass):
        return essence(value.constructor)
    if isinstance(value, Function):
        return replace(value, doc="", arguments=tuple(map(essence, value.arguments)))
    if isinstance(value, Option) and not value.expand:
        return replace(value, doc="", length=None)
    if isinstance(value, Argument):
        return replace(value, doc="")
    return value


def with_inheritance(files: Iterable[SpecFile], problems: list[Problem]) -> tuple[SpecFile, ...]:
    whole = [_with_common_bases(file, problems) for file in files]
    lineage = _Lineage(whole, problems)
    return tuple(map(lineage.shortened, whole))


def _with_common_bases(file: SpecFile, problems: list[Problem]) -> SpecFile:
    """Put each `common` class in front of the first class that names it."""
    classes = {module.name: module for module in file.classes}
    builders = list(file.options_classes)
    ordered: list[ModuleClass] = []
    for module in file.classes:
        if module.common and module.common not in classes:
            members = [other for other in file.classes if other.common == module.common]
            if any(other.bases[0] != module.bases[0] for other in members):
                problems.append(Problem(module.at, f"all that share {module.common} need the same 'base'"))
            members, builders = _with_common_options(module.common, members, builders)
            # A lazy class's second base is its ordinary class.
            bases = (module.bases[0], *(classes[name].bases[0] for name in module.bases[1:]))
            classes[module.common] = _common_class(module.common, bases, members)
            classes |= {m.name: replace(m, bases=(module.common, *m.bases[1:])) for m in members}
            ordered.append(classes[module.common])
        elif module.common and any(other.name == module.common for other in file.classes):
            problems.append(Problem(module.at, f"{module.common} is a module; make it the 'base' instead"))
        ordered.append(classes[module.name])
    return replace(file, classes=tuple(ordered), options_classes=tuple(builders))


def _with_common_options(
    common: str, members: list[ModuleClass], builders: list[OptionsClass]
) -> tuple[list[ModuleClass], list[OptionsClass]]:
    """Members whose own Options classes take the same arguments get one constructor between them."""
    first, names = members[0].options_class, {member.options_class.name for member in members}
    alike = all(_signature(m.constructor) == _signature(members[0].constructor) for m in members)
    if len(names) == 1 or not alike or not names <= {builder.name for builder in builders}:
        return members, builders
    shared = OptionsClass(f"{common}Options", (), first.constructor, public=False)
    place = min(index for index, builder in enumerate(builders) if builder.name in names)
    builders = [replace(b, base=shared.name) if b.name in names else b for b in builders]
    decorator = f"kit.accepts({shared.name})"
    members = [
        replace(m, options_class=shared, constructor=replace(m.constructor, decorator=decorator))
        for m in members
    ]
    return members, [*builders[:place], shared, *builders[place:]]


def _signature(function: Function) -> list[tuple[Any, ...]]:
    return [(a.name, a.types, a.default, a.keyword_only) for a in function.arguments]


def _code(function: Function) -> tuple[Any, ...]:
    """All that is written of a method."""
    doc = function.doc and (function.doc, [argument.doc for argument in function.arguments])
    return function.decorator, function.name, _signature(function), function.returns, doc, function.body


def _common_class(name: str, bases: tuple[str, ...], members: list[ModuleClass]) -> ModuleClass:
    first, *others = members
    names = [member.name for member in members]
    methods = tuple(f for f in first.methods if all(_code(f) in map(_code, m.methods) for m in others))
    annotations = tuple(line for line in first.annotations if all(line in m.annotations for m in others))
    # What those methods use, and each member declares in its own way.
    used = re.findall(r"self\.(\w+)", " ".join(line for method in methods for line in method.body))
    varying = [line.partition(":")[0] for line in first.annotations if line not in annotations]
    varying += [method.name for method in first.methods if method not in methods]
    left_open = [name for name in varying if name in used]
    return replace(
        first,
        name=name,
        doc=f"What {' and '.join(filter(None, [', '.join(names[:-1]), names[-1]]))} have in common.",
        bases=bases,
        settings=tuple(line for line in first.settings if all(line in m.settings for m in others)),
        annotations=annotations + tuple(f"{name}: Any" for name in left_open),
        methods=methods,
        public=False,
        abstract=True,
        inherits_constructor=any(_code(m.constructor) != _code(first.constructor) for m in others),
    )


class _Lineage:
    def __init__(self, files: list[SpecFile], problems: list[Problem]) -> None:
        self.problems = problems
        self.classes: dict[str, ModuleClass] = {}
        self.stems: dict[str, str] = {}
        for file in files:
            for module in file.classes:
                first = self.classes.setdefault(module.name, module)
                if first is not module and not module.public:
                    message = f"{module.name} is already defined at {first.at}; make it the 'base' here"
                    problems.append(Problem(module.at, message))
                self.stems.setdefault(module.name, file.stem)

    def shortened(self, file: SpecFile) -> SpecFile:
        classes: list[ModuleClass] = []
        needed: set[str] = set()
        for module in file.classes:
            later = {other.name for other in file.classes[len(classes) :]}
            for name in later.intersection(module.bases):
                self.problems.append(Problem(module.at, f"the base {name} must come first in this file"))
            ancestors = self._ancestors(module)
            root = next((a.name for a in reversed(ancestors) if not a.inherits_constructor), None)
            classes.append(self._without_inherited(module, ancestors, root))
            needed |= set(module.bases)
            needed |= {root} if root and root in classes[-1].constructor.body[0] else set()
        imports = [(self.stems[name], str(name)) for name in sorted(needed & self.stems.keys())]
        foreign = tuple((stem, name) for stem, name in imports if stem != file.stem)
        return replace(file, classes=tuple(classes), imports=foreign)

    def _ancestors(self, module: ModuleClass, below: tuple[str, ...] = ()) -> list[ModuleClass]:
        """Nearest first."""
        found: list[ModuleClass] = []
        for name in (name for name in module.bases if not name.startswith("kit.")):
            if name in (*below, module.name):
                self.problems.append(Problem(module.at, f"{module.name} would inherit from itself"))
            elif name in self.classes:
                found += [self.classes[name], *self._ancestors(self.classes[name], (*below, module.name))]
            else:
                self.problems.append(Problem(module.at, unknown("base", name, self.classes)))
        return [a for index, a in enumerate(found) if all(a is not b for b in found[index + 1 :])]

    def _without_inherited(
        self, module: ModuleClass, ancestors: list[ModuleClass], root: str | None
    ) -> ModuleClass:
        methods = {method.name: _code(method) for a in reversed(ancestors) for method in a.methods}
        constructor = next((a.constructor for a in ancestors if not a.inherits_constructor), None)
        is_inherited = constructor is not None and _code(constructor) == _code(module.constructor)
        is_inherited |= module.inherits_constructor
        body = module.constructor.body
        if root and not is_inherited and body[0] == "super().__init__()":
            # This constructor does all that its bases' would, with its own arguments.
            body = (f"super({root}, self).__init__()", *body[1:])
        return replace(
            module,
            constructor=replace(module.constructor, body=body),
            inherits_constructor=is_inherited,
            settings=_new_lines(module.settings, [a.settings for a in ancestors], " = ")
            + self._defaults(module, methods),
            annotations=_new_lines(module.annotations, [a.annotations for a in ancestors], ": "),
            methods=tuple(method for method in module.methods if methods.get(method.name) != _code(method)),
        )

    def _defaults(self, module: ModuleClass, inherited: Iterable[str]) -> Lines:
        """Lazy and common classes are not whole, so what they lack they do inherit."""
        if len(module.bases) > 1 or (module.abstract and module.common):
            return ()
        lacking = set(inherited) - {method.name for method in module.methods}
        if "reset_parameters" in lacking:
            message = f"the base {module.bases[0]} has state that {module.name} lacks; declare it here too"
            self.problems.append(Problem(module.at, message))
        return tuple(f"{name} = kit.SpecModule.{name}" for name in _HOOKS if name in lacking)


def _new_lines(lines: Lines, inherited: list[Lines], separator: str) -> Lines:
    """Leave out what the nearest base says too. A line that changes a type says so to the type checker."""
    nearest = {line.partition(separator)[0]: line for own in reversed(inherited) for line in own}
    kept = []
    for line in lines:
        before = nearest.get(line.partition(separator)[0])
        if before != line:
            retypes = before is not None and line.startswith(_OPTIONS_SETTING)
            kept.append(line + "  # type: ignore[assignment]" * retypes)
    return tuple(kept)
