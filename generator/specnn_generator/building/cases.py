"""What tests and benchmarks take from a spec: declared outputs, and examples."""

from typing import Any

from specnn_generator.building.axes import shape_source
from specnn_generator.building.context import Context
from specnn_generator.building.signatures import namesake
from specnn_generator.language.source import checked_name
from specnn_generator.model import Argument, Example, ExampleObject, ExampleTensor, Function, Output
from specnn_generator.problems import Position, invalid, unknown
from specnn_generator.reading.document import Mapping, Text, position
from specnn_generator.reading.families import plain
from specnn_generator.reading.format import EXAMPLE, EXAMPLE_TENSOR
from specnn_generator.reading.schema import as_list

_OBJECTS = frozenset({"module", "callable", "dtype"})


def outputs(context: Context) -> tuple[Output, ...]:
    forward = context.spec["forward"]
    declared = forward.get("output")
    if declared is None:
        return ()
    # A formula that gives the result has checked these axes itself, and they may be a parameter's.
    apart = any(isinstance(case, dict) and "output" in case for case in as_list(forward.get("formula")))
    is_result = "formula" in forward and "after" not in forward and not apart
    if is_result and (shape := shape_source(context, declared)):
        return (Output("output", shape),)
    axes = [axis.lstrip("*") for input in context.inputs.values() for axis in input.axes or ()]
    scope = context.scope([*context.options, *context.inputs, *filter(str.isidentifier, axes)])
    if not isinstance(declared, dict):
        return (Output("output", scope.shape(declared).text),)
    results = []
    for key, node in declared.items():
        details = node if isinstance(node, dict) else {"shape": node}
        when = scope.expression(details.get("when", True))
        if not when.known or when.value:
            shape, condition = scope.shape(details["shape"]).text, None if when.known else when.text
            results.append(Output(checked_name(key), shape, plain(details.get("dtype")), condition))
            scope.names[str(key)] = str(key)
    return tuple(results)


def examples(context: Context, section: str, functional: Function | None) -> tuple[Example, ...]:
    options: dict[str, Argument] = dict(context.options)
    if "module" not in context.spec and functional:
        options = {a.name: a for a in functional.arguments if a.name not in context.inputs}
    found = []
    for node in as_list(context.spec.get(section, [])):
        with context.attempt():
            if context.applies(node):
                given = {key: value for key, value in node.items() if key not in EXAMPLE.fields}
                inputs = {name: a for name in context.inputs if (a := namesake(context, name))}
                example = Example(
                    node.at,
                    _values(context, "option", node.get("options", {}), options, node.at),
                    _values(context, "input", given, inputs, node.at),
                    training=node.get("mode") != "eval",
                    gradients=node.get("gradients", True),
                )
                found.append(example)
    return tuple(found)


def _values(
    context: Context, what: str, given: dict[Text, Any], declared: dict[str, Argument], at: Position
) -> dict[str, Any]:
    for key in given:
        if key not in declared:
            raise invalid(key.at, unknown(what, key, declared))
    for name, argument in declared.items():
        if argument.default is None and name not in given:
            raise invalid(at, f"this example lacks the required {what} {name!r}; add it")
    return {str(key): _value(context, value, declared[key].types, key.at) for key, value in given.items()}


def _value(context: Context, value: Any, types: tuple[str, ...], at: Position) -> Any:
    if isinstance(value, Mapping):
        return _tensor(context, value)
    if isinstance(value, list):
        if any(isinstance(item, list | dict) for item in value):
            item_types = ("tensor",) if {"tensor", "tensors"}.intersection(types) else types
            return tuple(_value(context, item, item_types, at) for item in value)
        if "tensor" in types:
            return ExampleTensor(_shape(context, value))
        return _known_shape(context, value)
    if isinstance(value, Text) and not ("str" in types and value.isidentifier()):
        if _OBJECTS.intersection(types):
            return ExampleObject(context.scope().expression(value).text)
        if "tensor" in types:
            return ExampleTensor(_shape(context, value))
        if "str" not in types:
            return plain(context.scope().known(value))
    if value is not None and set(types) <= {"tensor", "None"}:
        raise invalid(position(value, at), f"expected a tensor, got {value!r}; give a shape such as [2, 3]")
    return plain(value)


def _tensor(context: Context, node: Mapping) -> ExampleTensor:
    before = len(context.problems)
    EXAMPLE_TENSOR.check(node, node.at, context.problems)
    if len(context.problems) > before:
        return ExampleTensor(())
    bounds = plain(node.get("range"))
    if bounds is not None and (len(bounds) != 2 or not bounds[0] < bounds[1]):
        raise invalid(node["range"].at, "expected a least value and a greater bound, such as [0, 10]")
    shape = _shape(context, node["shape"]) if "shape" in node else None
    return ExampleTensor(shape, plain(node.get("values")), plain(node.get("dtype")), bounds)


def _known_shape(context: Context, value: Any) -> Any:
    code = context.scope().shape(value)
    if not code.known:
        raise invalid(value.at, "this must be known when generating; use only numbers, dims and constants")
    return plain(code.value)


def _shape(context: Context, value: Any) -> tuple[int, ...]:
    shape = _known_shape(context, value)
    if not isinstance(shape, tuple) or any(type(size) is not int or size < 0 for size in shape):
        raise invalid(value.at, f"expected a shape of whole numbers, such as [2, 3], got {shape!r}")
    return shape
