"""The spec format: the one definition behind both the validator and the JSON Schema."""

from typing import Any

from specnn_generator.reading.document import List, Mapping, Text
from specnn_generator.reading.schema import Choice, Either, ListOf, Record, Rule, map_of, one_or_more
from specnn_generator.reading.version import FORMAT_VERSION

KINDS = ("operator", "elementwise", "compose", "formula")
DTYPES = ("float32", "float64", "int64", "int32", "int16", "int8", "uint8", "bool")
_EXCEPTIONS = (
    "ValueError RuntimeError TypeError IndexError KeyError AssertionError NotImplementedError "
    "ZeroDivisionError AttributeError OverflowError"
)

TEXT = Rule("text", Text)
FLAG = Rule("true or false", bool)
INTEGER = Rule("a whole number", int)
NUMBER = Rule("a number", int, float)
NOTHING = Rule("null", type(None))
SCALAR = Rule("a number, text, true, false or null", Text, int, float, bool, type(None))
LITERAL = Either(SCALAR, ListOf(SCALAR))
ANYTHING = Either(SCALAR, Rule("a list or a mapping", List, Mapping))
EXPRESSION = Rule("an expression", Text, int, float, bool)
SHAPE = Either(TEXT, ListOf(EXPRESSION))
_AXES = ListOf(Rule("an axis name or a size", Text, int))
DTYPE = Choice("dtype", *DTYPES)

_DOC = {"doc": (TEXT, "Plain text for the docstring and the reference page.")}
_WHEN = {"when": (EXPRESSION, "The condition under which this applies.")}
_FAILURE = {
    "at": (one_or_more(Choice("stage", "construction", "forward", "call")), "When the check runs."),
    "raises": (Choice("exception", *_EXCEPTIONS.split()), "What it raises."),
}
_WARNINGS = ("UserWarning", "FutureWarning", "DeprecationWarning", "RuntimeWarning")

OPTION = Record(
    {
        "type": (TEXT, "such as int, or float | None"),
        "length": (EXPRESSION, "How many values a `sizes` holds."),
        "default": (LITERAL, "The default value."),
        "default_expression": (TEXT, "A default that is not a literal."),
        "default_from": (TEXT, "The option to copy when this one is None."),
        "keyword_only": (FLAG, "It follows * in the signature."),
        "expand": (FLAG, "The module stores a `sizes` as a tuple."),
        "convert": (TEXT, "An expression that replaces the given value."),
        "transient": (FLAG, "A constructor argument that is not stored."),
        "min": (NUMBER, "The least value allowed."),
        "max": (NUMBER, "The greatest value allowed."),
        "choices": (ListOf(SCALAR), "The values allowed."),
        **_FAILURE,
        **_WHEN,
        **_DOC,
    },
    required=("type",),
)
_TENSOR_FIELDS = {
    "shape": (SHAPE, "a list of sizes"),
    "init": (TEXT, "A function of nn.init, without its underscore and first argument."),
    **_WHEN,
    **_DOC,
}
_VALUE = {"value": (TEXT, "A tensor to use.")}
_NAMED_AXES = {"axes": (_AXES, "Names of its axes, by which a formula lines it up.")}
_TRAINABLE = {"trainable": (EXPRESSION, "Whether it requires gradients.")}
PARAMETER = Record(
    {
        **_TENSOR_FIELDS,
        **_NAMED_AXES,
        **_VALUE,
        **_TRAINABLE,
        "for": (TEXT, "The loop of a group of parameters."),
        "each": (
            map_of(Record({**_TENSOR_FIELDS, **_TRAINABLE}, required=("shape",))),
            "The parameters of each turn of the loop.",
        ),
    },
    one_of=("shape", "each"),
)
BUFFER = Record(
    {
        **_TENSOR_FIELDS,
        **_NAMED_AXES,
        **_VALUE,
        "dtype": (DTYPE, "Its dtype, if not the module's."),
        "persistent": (FLAG, "Whether state_dict holds it."),
    },
    one_of=("shape", "value"),
)
CHECK = Record(
    {
        "require": (EXPRESSION, "the condition that must hold"),
        "message": (TEXT, "what was expected, and what came"),
        "warns": (Choice("warning", *_WARNINGS), "Warn instead of raising."),
        **_FAILURE,
        **_WHEN,
    },
    required=("require", "message"),
)
INPUT = Record(
    {
        "shape": (_AXES, "Names of its axes."),
        "type": (TEXT, "Its type, if not a tensor."),
        "optional": (FLAG, "It may be None, and is by default."),
        "default": (LITERAL, "The default value."),
        "keyword_only": (FLAG, "It follows * in the signature."),
        **_DOC,
    }
)
OUTPUT = Record(
    {"shape": (SHAPE, "a list of sizes"), "dtype": (DTYPE, "Its dtype, if not the input's."), **_WHEN},
    required=("shape",),
)
_FORMULA_FIELDS = {
    **_WHEN,
    "let": (map_of(EXPRESSION), "Named intermediate values."),
    "value": (EXPRESSION, "the formula"),
    "derivatives": (map_of(Either(EXPRESSION, NOTHING)), "Derivatives that are written out, not derived."),
}
ELEMENTWISE = Record(_FORMULA_FIELDS, required=("value",))
FORMULA = Record(
    {
        **_FORMULA_FIELDS,
        "axes": (map_of(_AXES), "The axes of tensors that `before` makes, or that declare none."),
        "output": (SHAPE, "The axes of this formula's result, if `after` changes them."),
    },
    required=("value",),
)
_PASS = {
    "operator": (TEXT, "FILE.NAME(inputs..., setting=...)"),
    "formula": (
        Either(EXPRESSION, FORMULA, ListOf(FORMULA)),
        "Mathematics over named axes, whose derivatives are derived.",
    ),
    "elementwise": (one_or_more(ELEMENTWISE), "A formula whose tensors broadcast by position."),
    "compose": (TEXT, "Statements whose last line is the result."),
    "before": (TEXT, "Statements before the pass."),
    "after": (TEXT, "An expression for the result, over `output`."),
    "inplace": (EXPRESSION, "When true, the result is written into the first input."),
}
FORWARD = Record(
    {
        "inputs": (map_of(Either(_AXES, INPUT)), "the arguments of forward, such as {input: [N, C]}"),
        "output": (Either(SHAPE, map_of(Either(SHAPE, OUTPUT))), "The shape of the result."),
        "returns": (TEXT, "The type of the result."),
        "setup": (TEXT, "Statements that only the module runs."),
        **_PASS,
    },
    required=("inputs",),
    one_of=KINDS,
)
_CHECKS = {"checks": (ListOf(CHECK, adds_up=True), "Conditions on options and inputs.")}
FUNCTIONAL = Record(
    {"signature": (TEXT, "its arguments, such as (input, dim=1)"), **_DOC, **_CHECKS, **_PASS},
    required=("signature", "doc"),
    one_of=KINDS,
)
METHOD = Record(
    {
        "kind": (Choice("kind of method", "method", "classmethod", "property"), "How it is called."),
        "signature": (TEXT, "Its arguments after self, and its result."),
        "body": (TEXT, "Its statements."),
        "resets": (ListOf(TEXT), "Parameters and buffers that it initialises again."),
        **_CHECKS,
        **_DOC,
    },
    one_of=("body", "resets", "checks"),
)
LAZY = Record(
    {
        "module": (TEXT, "the name of the lazy class"),
        "infer": (map_of(EXPRESSION), "the options that the first input decides"),
        "defaults": (map_of(LITERAL), "Defaults that differ from the ordinary class."),
    },
    required=("module", "infer"),
)
_DIFFERENCE = Either(TEXT, Record({"text": (TEXT, "The difference."), **_WHEN}, required=("text",)))
_FIELDS = ListOf(Either(TEXT, Record({"show": (TEXT, "a name or a template"), **_WHEN}, required=("show",))))
EXAMPLE_TENSOR = Record(
    {
        "shape": (SHAPE, "A list of sizes."),
        "values": (ANYTHING, "Its values, as nested lists."),
        "dtype": (DTYPE, "Its dtype, if not floating point."),
        "range": (ListOf(NUMBER), "Least value and upper bound."),
    },
    one_of=("shape", "values"),
)
EXAMPLE = Record(
    {
        "options": (map_of(ANYTHING), "Arguments of the constructor."),
        "mode": (Choice("mode", "train", "eval"), "The module's mode."),
        "gradients": (FLAG, "Whether finite differences can check it."),
        **_WHEN,
    },
    others=ANYTHING,
)
_SOURCES = map_of(ListOf(TEXT))
_EXPORTS = map_of(_SOURCES)
_TENSOR = Record(
    {
        "functions": (_SOURCES, "Each is exported from the package, and is a method too."),
        "methods": (_SOURCES, "Methods only."),
        "properties": (_SOURCES, "Getters. A function set_NAME beside one is its setter."),
        "operators": (_SOURCES, "Binary operators, such as 'add as __add__'."),
        "reflected_operators": (_SOURCES, "The same, with the operands swapped."),
    }
)
_REFUSAL = Record(
    {**_WHEN, "message": CHECK.fields["message"], "raises": _FAILURE["raises"]}, required=("when", "message")
)
_POINTWISE_FIELDS = {
    **_DOC,
    "signature": (TEXT, "Its parameters. Those without a type are operands. By default, (input)."),
    "refuses": (ListOf(_REFUSAL), "Arguments that are an error."),
    "before": (TEXT, "Statements that run next."),
    "instead": (map_of(TEXT), "For each condition, the expression that gives the result when it holds."),
    "promotion": (TEXT, "The function in promotion.py that brings the operands to one dtype."),
    "takes": (Choice("kind of dtype", "all", "numbers", "real", "integers", "floats"), "What that may be."),
    "takes_half": (FLAG, "It computes in half precision itself."),
    "let": _FORMULA_FIELDS["let"],
    "formula": (TEXT, "Its value. It may call other entries, numpy.NAME, and scipy.NAME from scipy.special."),
    "compose": (TEXT, "A Python expression over other functions."),
    "variants": (
        Record(dict.fromkeys(("integers", "complex", "kernel"), (TEXT, "The formula there."))),
        "Other formulas for the same function.",
    ),
    "derivatives": (map_of(EXPRESSION), "Those that cannot be derived, or not well."),
    "differentiable": (FLAG, "False if the result is no float."),
    "operator": (TEXT, "Python's name for its operator, such as add."),
    "aliases": (ListOf(TEXT), "Further names, such as arcsin or special.erf."),
    "method": (FLAG, "Whether Tensor has it."),
    "inplace": (FLAG, "Whether it has an in-place form."),
    "examples": (ListOf(map_of(SCALAR)), "Arguments for its test. The other operands are tensors."),
}
_TORCH_NAMESPACE = Record(
    {
        "mirrors": (TEXT, "The module whose names it has too. By default, specnn's of the same name."),
        "exports": (_SOURCES, "Further names, by source module."),
        "values": (map_of(LITERAL), "Plain values, which programs may assign."),
        "placeholders": (ListOf(TEXT), "Names that can be imported, and raise when they are used."),
    }
)

_MEMBER = {
    "module": (TEXT, "The class name."),
    **_DOC,
    "base": (TEXT, "A class of this project from which this one inherits."),
    "common": (TEXT, "The name of a base class that holds what the family's members have in common."),
    "abstract": (FLAG, "It only serves as a base: it needs no forward, and has no functional or examples."),
    "dims": (ListOf(INTEGER), "One module for each of these ranks."),
    "constants": (map_of(LITERAL), "Values known when generating."),
    "options": (map_of(OPTION), "The constructor's arguments."),
    "constructors": (ListOf(ListOf(TEXT)), "The options that come first."),
    "factory": (FLAG, "Whether the constructor takes device and dtype."),
    "options_class": (TEXT, "The name of an Options class that the family shares."),
    "ignores_arguments": (FLAG, "The constructor accepts and ignores any arguments."),
    "attributes": (map_of(Either(EXPRESSION, NOTHING)), "Plain values computed when the module is built."),
    "parameters": (map_of(PARAMETER), "Learned tensors."),
    "buffers": (map_of(BUFFER), "Other tensors."),
    "submodules": (map_of(TEXT), "Child modules."),
    "initialize": (TEXT, "Statements that run last in reset_parameters."),
    **_CHECKS,
    "forward": (FORWARD, "The forward pass."),
    "functional": (Either(TEXT, FLAG), "The functional's name or signature, or false."),
    "inplace_functional": (TEXT, "The signature of the in-place functional."),
    "functionals": (map_of(FUNCTIONAL), "Further functions."),
    "methods": (map_of(METHOD), "Further methods."),
    "lazy": (LAZY, "A subclass that infers options from its first input."),
    "repr": (_FIELDS, "The fields of repr."),
    "pretty_print": (_FIELDS, "The fields of pretty_print."),
    "examples": (ListOf(EXAMPLE), "Small cases for tests."),
    "bench": (one_or_more(EXAMPLE), "Cases of realistic size."),
    "reference": (TEXT, "A torch class or function, or a NumPy function, to compare with."),
    "differences": (ListOf(_DIFFERENCE, adds_up=True), "Known differences from the reference."),
}
MEMBER = Record(_MEMBER)

# The keys that say how a file becomes members. They are checked before any merging.
FILE_FIELDS = {
    "format": (INTEGER, f"format: {FORMAT_VERSION}"),
    "include": (ListOf(TEXT), "Files to lay this one over."),
    "variants": (ListOf(Rule("a mapping", Mapping)), "Changes to this spec, each giving further modules."),
    "exports": (_EXPORTS, "Hand-written names, by namespace and source module."),
    "lazy_exports": (_EXPORTS, "The same, imported on first use."),
    "gathers": (_SOURCES, "Namespaces that also hold the classes of the spec files that match."),
    "torch": (map_of(_TORCH_NAMESPACE), "For specnn itself: what it adds when it stands in for torch."),
    "tensor": (_TENSOR, "For specnn itself: the functions that Tensor has, by source module."),
    "pointwise": (
        map_of(Record(_POINTWISE_FIELDS, one_of=("formula", "compose"))),
        "For specnn itself: tensor functions.",
    ),
    "defaults": (Record(_POINTWISE_FIELDS), "What the entries under pointwise share."),
    "takes_out": (_SOURCES, "Exported functions that get the keyword out, by namespace."),
    "uses": (_SOURCES, "Hand-written names that their Python expressions use, by source module."),
}
FILE = Record({**dict.fromkeys(_MEMBER, (ANYTHING, "")), **FILE_FIELDS})


def json_schema() -> dict[str, Any]:
    variants = {"variants": (ListOf(MEMBER), FILE_FIELDS["variants"][1])}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "specnn spec",
        **Record({**_MEMBER, **FILE_FIELDS, **variants}).json(),
        "required": ["format"],
    }
