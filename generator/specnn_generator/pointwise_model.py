"""The frozen model of pointwise functions."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Definition:
    """A Python function, as lines of code."""

    header: str
    body: tuple[str, ...]
    decorator: str = ""
    doc: str = ""


@dataclass(frozen=True)
class PointwiseFunction:
    """What the reference and the tests know about a public entry."""

    name: str  # As users reach it from the package, such as special.entr.
    doc: str
    parameters: str
    operands: tuple[str, ...]
    kind: str  # formula, NumPy, SciPy or compose
    formula: str
    derivatives: tuple[str, ...]
    aliases: tuple[str, ...]
    has_method: bool
    has_inplace: bool
    examples: tuple[dict[str, object], ...]


@dataclass(frozen=True)
class PointwiseFile:
    source: str
    stem: str
    imports: tuple[tuple[str, str], ...]  # (module, name)
    definitions: tuple[Definition, ...]
    functions: tuple[PointwiseFunction, ...]
