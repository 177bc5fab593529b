"""The frozen model: all that templates, tests and benchmarks know about a spec.

Code is held as checked Python source. Its global names are those that `writing.imports` knows.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from specnn_formula.formula import Formula as Trees
from specnn_formula.tree import Node
from specnn_generator.pointwise_model import PointwiseFile
from specnn_generator.problems import Position, Problem

Lines = tuple[str, ...]


@dataclass(frozen=True)
class Argument:
    """An argument of a constructor, a method or a function."""

    name: str
    types: tuple[str, ...]
    default: str | None = None  # Source text; None if the argument is required.
    keyword_only: bool = False
    doc: str = ""
    positional_only: bool = False


@dataclass(frozen=True)
class Option(Argument):
    attribute: str = ""  # Where the module keeps it; empty if transient.
    length: int | None = None
    expand: bool = False
    default_from: str | None = None


@dataclass(frozen=True)
class Input(Argument):
    axes: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Output:
    name: str
    shape: str  # Source over inputs, options, axis names and earlier outputs.
    dtype: str | None = None
    when: str | None = None


@dataclass(frozen=True)
class State:
    """Something that a module holds besides its options."""

    name: str
    kind: str  # attribute, parameter, buffer, group or submodule
    optional: bool = False
    shape: str = ""  # As the spec gives it, for the reference page; so are `init` and `when`.
    init: str = ""
    when: str = ""
    doc: str = ""
    axes: tuple[str, ...] | None = None
    sizes: tuple[str, ...] | None = None  # The items of `shape`, if it is a list.


@dataclass(frozen=True)
class Function:
    """A function or a method. `arguments` leaves out `self` and `cls`."""

    name: str
    arguments: tuple[Argument, ...]
    returns: str  # An annotation.
    body: Lines
    doc: str = ""
    decorator: str = ""
    receiver: str = ""  # self, cls, or nothing


@dataclass(frozen=True)
class Formula:
    """One case of a formula: the functions that build its operator, and the trees that they give."""

    name: str  # Of the operator, in the generated file.
    functions: tuple[Function, ...]
    trees: Trees = field(compare=False)
    # Whether tensors line up by axis name. If not, they broadcast, and some lie `along` one axis.
    named: bool = field(compare=False)
    along: Mapping[str, int] = field(compare=False)
    # What the spec wrote, for the reference page.
    when: str | None = field(compare=False)
    steps: Lines = field(compare=False)
    lets: Mapping[Node, str] = field(compare=False)


@dataclass(frozen=True)
class OptionsClass:
    name: str
    options: tuple[Option, ...]
    constructor: Function
    public: bool = True
    base: str | None = None  # The class from which it inherits its constructor.


@dataclass(frozen=True)
class ModuleClass:
    name: str
    doc: str
    bases: tuple[str, ...]
    options_class: OptionsClass
    constructor: Function
    settings: Lines  # Assignments in the class body.
    annotations: Lines
    methods: tuple[Function, ...]
    at: Position
    public: bool = True  # Whether `nn` exports it.
    abstract: bool = False
    common: str | None = None  # The base class that it shares with others of its family.
    inherits_constructor: bool = False

    @property
    def overloads(self) -> tuple[Function, ...]:
        """The constructor's two forms, for type checkers."""
        if not self.constructor.decorator:
            return ()
        own = replace(self.constructor, body=(), decorator="typing.overload")
        factory = [replace(a, keyword_only=True) for a in own.arguments if a.name in ("device", "dtype")]
        options = Argument("options", (self.options_class.name,), positional_only=True)
        forms = own, replace(own, arguments=(options, *factory))
        # A form that takes anything would hide the one after it.
        return forms[::-1] if own.arguments and "any" in own.arguments[0].types else forms


@dataclass(frozen=True)
class ExampleTensor:
    """Exactly one of `shape` and `values` is set. Without a dtype, it is floating point."""

    shape: tuple[int, ...] | None = None
    values: Any = None
    dtype: str | None = None
    range: tuple[float, float] | None = None


@dataclass(frozen=True)
class ExampleObject:
    """A module, a function or a dtype, for `evaluation.evaluate`."""

    source: str


@dataclass(frozen=True)
class Example:
    """Values are literals, `ExampleTensor`s, `ExampleObject`s or tuples of those."""

    at: Position
    options: Mapping[str, Any]
    inputs: Mapping[str, Any]
    training: bool
    gradients: bool


@dataclass(frozen=True)
class Spec:
    """One member of a family: a module, a functional, or both."""

    name: str
    at: Position
    doc: str
    kind: str  # formula, elementwise, operator or compose
    dims: int | None
    options: tuple[Option, ...]
    state: tuple[State, ...]
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    module: ModuleClass | None
    lazy: ModuleClass | None
    functional: Function | None
    examples: tuple[Example, ...]
    bench: tuple[Example, ...]
    reference: str | None
    differences: tuple[str, ...]
    formulas: tuple[Formula, ...]
    doubts: tuple[Problem, ...]  # What generates, but fails `specnn test` until the spec settles it.


@dataclass(frozen=True)
class SpecFile:
    """A spec file and what is generated from it. What its members share is listed once.

    A class in `classes` leaves out what it inherits. In `specs`, it is whole.
    """

    source: str
    stem: str
    specs: tuple[Spec, ...]
    formulas: tuple[Formula, ...]
    functions: tuple[Function, ...]
    options_classes: tuple[OptionsClass, ...]
    aliases: tuple[tuple[str, str], ...]  # (alias, Options class)
    classes: tuple[ModuleClass, ...]
    imports: tuple[tuple[str, str], ...] = ()  # (stem, base class) from other files


@dataclass(frozen=True)
class Export:
    name: str
    source: str  # The module that defines it.
    original: str  # Its name there.
    lazy: bool
    generated: bool = False
    home: bool = False  # Whether it pickles under this namespace.
    takes_out: bool = False  # Whether the namespace adds the keyword `out` to it.


@dataclass(frozen=True)
class Namespace:
    name: str
    children: tuple[str, ...]
    exports: tuple[Export, ...]


@dataclass(frozen=True)
class TensorMember:
    name: str
    kind: str  # methods, properties, operators or reflected_operators
    source: str  # The module that defines its function.
    original: str  # The function's name there.

    @property
    def entry(self) -> str:
        return self.name if self.name == self.original else f"{self.original} as {self.name}"


@dataclass(frozen=True)
class TorchNamespace:
    name: str
    mirrors: str | None  # The module whose names it has too.
    exports: Mapping[str, tuple[str, str]]  # For each name, its source and its name there.
    values: Mapping[str, Any]
    placeholders: tuple[str, ...]


@dataclass(frozen=True)
class Catalog:
    files: tuple[SpecFile, ...]
    namespaces: tuple[Namespace, ...]
    tensor_members: tuple[TensorMember, ...]
    pointwise: tuple[PointwiseFile, ...]
    torch: tuple[TorchNamespace, ...]

    @property
    def specs(self) -> list[Spec]:
        return [spec for file in self.files for spec in file.specs]
