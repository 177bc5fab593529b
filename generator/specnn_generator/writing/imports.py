"""Works out the imports that a piece of generated code needs, in isort's order."""

import re
from collections import defaultdict
from collections.abc import Iterable

from specnn_generator.project import Project
from specnn_generator.writing.layout import STRING, WIDTH

_KIT = "specnn_runtime.kit"
_STANDARD = {
    "math": "",
    "warnings": "",
    "Callable": "collections.abc",
    "Sequence": "collections.abc",
    "Any": "typing",
    "Self": "typing",
}
_LIBRARY = {
    "specnn": "",
    "nn": "specnn",
    "kit": "specnn_runtime",
    **dict.fromkeys(("Module", "Parameter", "Tensor", "TensorLike", "dispatch"), _KIT),
}
_TEXT = re.compile(r'"""(?:[^"\\]+|\\.|"(?!""))*+"""|' + STRING, re.DOTALL)
_FIELD = re.compile(r"\{\{|\{([^{}]*)\}")
_GLOBAL = re.compile(r"(?<![\w.])[A-Za-z_]\w*+(?!=)")


def imports_for(project: Project, code: str, *libraries: str, bases: Iterable[tuple[str, str]] = ()) -> str:
    bare = _TEXT.sub(lambda m: " ".join(_FIELD.findall(m[0])) if m[0][0] == "f" else " ", code)
    used = set(_GLOBAL.findall(bare))
    standard = [(source, name) for name, source in _STANDARD.items() if name in used]
    if "@typing.overload" in bare:
        standard.append(("", "typing"))
    others = [(source, name) for name, source in _LIBRARY.items() if name in used]
    others += bases
    if re.search(r"(?<![\w.])maths\.", bare) and "kit.formula(" in bare:
        others.append((_KIT, "maths"))
    if "F" in used:
        others.append(("specnn.nn", "functional as F"))
    if project.package != "specnn" and re.search(rf"(?<![\w.]){re.escape(project.package)}\.nn\.", bare):
        others.append(("", project.package))
    for suffix, package in (("_operators", project.operators), ("_functions", project.functions)):
        files = [name for name in used if package and name.endswith(suffix)]
        others += [(package or "", f"{name.removesuffix(suffix)} as {name}") for name in files]
    # In a user's project, specnn is a third party and comes before the project's own packages.
    ours = [(source, name) for source, name in others if (source or name).split(".")[0] in _OURS]
    own = [entry for entry in others if entry not in ours]
    groups = (standard, ours + [("", library) for library in libraries], own)
    return "\n\n".join("\n".join(import_lines(group)) for group in groups if group)


_OURS = ("specnn", "specnn_runtime")


def import_lines(entries: Iterable[tuple[str, str]], indent: str = "") -> list[str]:
    """Turn (module, name) pairs into statements. An empty module means `import name`."""
    by_source = defaultdict(set)
    for source, name in entries:
        by_source[source].add(name)
    lines = [f"{indent}import {name}" for name in sorted(by_source.pop("", ()))]
    for source in sorted(by_source, key=lambda source: natural(source.lower())):
        names = sorted(by_source[source], key=_member_order)
        plain = [name for name in names if " as " not in name]
        statements = [plain if name in plain else [name] for name in names if name not in plain[1:]]
        for members in statements:
            line = f"{indent}from {source} import {', '.join(members)}"
            if len(line) <= WIDTH:
                lines.append(line)
            else:
                lines += [
                    f"{indent}from {source} import (",
                    *(f"{indent}    {m}," for m in members),
                    f"{indent})",
                ]
    return lines


def natural(name: str) -> list[str]:
    """A sort key under which 2 comes before 10."""
    return list(re.sub(r"\d+", lambda digits: digits[0].zfill(10), name))


def name_class(name: str) -> int:
    """Constants sort first, then classes, then the rest."""
    name = name.lstrip("_")
    return 0 if len(name) > 1 and name.isupper() else 1 if name[:1].isupper() else 2


def _member_order(entry: str) -> tuple[int, list[str], str]:
    name = entry.partition(" ")[0]
    return 2 if name.startswith("_") else name_class(name), natural(name.lower()), entry
