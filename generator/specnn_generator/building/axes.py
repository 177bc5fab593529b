"""The named axes of a formula's tensors and of its result."""

from collections.abc import Iterable, Mapping
from typing import Any

from specnn_formula.formula import UNIT, Axes, names_of
from specnn_formula.tree import Node, variables_in
from specnn_generator.building.context import Context, words
from specnn_generator.language.scope import Scope
from specnn_generator.language.source import formatted, tuple_of
from specnn_generator.problems import Position, invalid, unknown
from specnn_generator.reading.document import List, Text, position

ANY_AXES: Axes = ("*",)


def declared_axes(context: Context, given: Mapping[Text, List]) -> dict[str, Axes]:
    """The axes of each tensor that has some. `given` holds those that the formula itself states."""
    found: dict[str, Axes] = {}
    for name, input in context.inputs.items():
        if input.axes is not None:
            found[name] = input.axes
    for name, state in context.state.items():
        if state.axes is not None:
            found[name] = state.axes
        elif state.sizes is not None and set(state.sizes) <= {UNIT}:
            found[name] = state.sizes
    return found | {str(name): tuple(map(str, axes)) for name, axes in given.items()}


def declaration(context: Context, name: str, otherwise: Position) -> Position:
    """Where a tensor's axes are written, or should be."""
    spec = context.spec
    for section in (spec.get("forward", {}).get("inputs"), spec.get("parameters"), spec.get("buffers")):
        if section and name in section:
            node = section[name]
            return position(node.get("axes") if isinstance(node, dict) else node, section.key(name))
    return otherwise


def check_axes(context: Context, names: Iterable[str], axes: Mapping[str, Axes], at: Position) -> None:
    """Refuse the first of the tensors `names` that cannot be lined up by the names of its axes."""
    spellings: dict[str, str] = {}
    for name in names:
        if fault := _fault(context, name, axes, spellings):
            raise invalid(declaration(context, name, at), fault)


def _fault(context: Context, name: str, axes: Mapping[str, Axes], spellings: dict[str, str]) -> str | None:
    state = context.state.get(name)
    if name not in axes:
        known = list(dict.fromkeys(axis for own in axes.values() for axis in own if axis[:1].isalpha()))
        example = f"[{known[-1] if known else 'C'}]"
        if state:
            return f"a formula lines tensors up by axis name; add to {name} a key such as 'axes: {example}'"
        if name in context.inputs:
            return f"a formula lines tensors up by axis name; give {name} a key such as 'shape: {example}'"
        return (
            f"the tensor {name!r} has no axes; add to the formula a key such as 'axes: {{{name}: {example}}}'"
        )
    own = axes[name]
    groups = [axis for axis in own if axis.startswith("*")]
    if len(groups) > 1:
        return f"in a formula, a tensor has at most one group of axes, but {name} has {' and '.join(groups)}"
    sizes = state.sizes if state and state.axes == own else None
    countable = sizes is not None and not any(item.startswith("*") for item in (*sizes, *own))
    if state and countable and len(sizes or ()) != len(own):
        return f"{name} has the shape {state.shape}, but {len(own)} axis name(s); give one for each size"
    for axis in (axis for axis in own if axis != UNIT):
        [bare] = names_of([axis])
        if not (bare.isidentifier() or axis.isdigit() or axis == "*") or not bare.isascii():
            return f'{axis!r} is not an axis name; write a name such as C, or a group such as "*batch"'
        if own.count(axis) > 1:
            return f"{name} has the axis {axis} twice; give each axis its own name"
        if spellings.setdefault(bare, axis) != axis:
            return f"{bare} is both one axis and a group of axes; rename one"
        if bare in context.inputs or bare in context.state:
            return f"the axis {bare} has the name of an input or of state; rename one"
    return None


def result_axes(output: Any, value: Node, axes: Mapping[str, Axes], at: Position) -> Axes:
    """The axes that `output` gives the result. Without it, the value's own, in their tensors' order."""
    known = list(dict.fromkeys(axis for own in axes.values() for axis in own if axis != UNIT))
    present = [axis for axis in known if names_of([axis])[0] in value.axes]
    suggestion = "[" + ", ".join(f'"{axis}"' if axis.startswith("*") else axis for axis in present) + "]"
    at = position(output, at)
    if output is None:
        result = tuple(present)
    elif isinstance(output, list):
        result = tuple(map(str, output))
    elif isinstance(output, Text) and output.endswith(".shape") and output[:-6].isidentifier():
        if output[:-6] not in axes:
            raise invalid(at, unknown("tensor", output[:-6], axes))
        result = axes[output[:-6]]
    else:
        raise invalid(at, f"a formula's output is a list of axes, such as {suggestion}, or NAME.shape")
    for axis in (axis for axis in result if axis != UNIT):
        if axis not in known:
            raise invalid(at, f"no tensor has this axis of the output: {unknown('axis', axis, known)}")
        if result.count(axis) > 1:
            raise invalid(at, f"the output has the axis {axis} twice; remove one")
    if sum(axis.startswith("*") for axis in result) > 1:
        raise invalid(at, "the output has more than one group of axes; name the axes of all but one")
    for axis in (axis for axis in present if axis not in result):
        owners = " and ".join(name for name in variables_in([value]) if axis in axes.get(name, ()))
        removal = f"remove it as in sum(..., {axis.lstrip('*')})" if axis != "*" else "name it and remove it"
        raise invalid(at, f"the axis {axis} of {owners} is left over; add it to the output, or {removal}")
    return result


def size_checks(context: Context, scope: Scope, owner: str) -> list[str]:
    """Hold an input to the axes that are named by a number or after an option."""
    lines = []
    for name, input in context.inputs.items():
        for axis in input.axes or () if name in scope.names and input.types == ("tensor",) else ():
            is_option = axis in scope.names and axis in context.options
            if (axis.isdigit() and axis != UNIT) or (is_option and context.options[axis].types == ("int",)):
                size, index = scope.names.get(axis, axis), index_of(axis, input.axes or ())
                expected = f"{{{size}}}" if is_option else size
                message = f"{owner}: {name} must have size {expected} on axis {index}, got shape"
                lines += [
                    f"if {name}.shape[{index}:][:1] != ({size},):",
                    f"    raise RuntimeError({formatted(f'{message} {{list({name}.shape)}}')})",
                ]
    return lines


def index_of(axis: str, axes: Axes) -> int:
    """An axis that follows a group counts from the end."""
    index = axes.index(axis)
    return index - len(axes) if any(other.startswith("*") for other in axes[:index]) else index


def shape_source(context: Context, output: Any) -> str | None:
    """A formula's `output` as an expression over the inputs, their axes, the options and the state."""
    axes = declared_axes(context, {})
    if isinstance(output, Text) and output.removesuffix(".shape") in context.state:
        output = axes.get(output.removesuffix(".shape"))
    if not isinstance(output, list | tuple):
        return None
    return tuple_of(_size_source(context, str(axis), axes) for axis in output)


def _size_source(context: Context, axis: str, axes: Mapping[str, Axes]) -> str:
    owner = next((name for name, own in axes.items() if axis in own), None)
    if owner is None or axis.isdigit() or (owner in context.inputs and axis != "*"):
        return axis
    own, index = axes[owner], index_of(axis, axes[owner])
    if axis.startswith("*"):
        return f"*{owner}.shape[{index or ''}:{index + 1 - len(own) or ''}]"
    sizes = context.state[owner].sizes
    if sizes and len(sizes) == len(own) and words(sizes[index]) <= context.options.keys():
        return sizes[index]
    return f"{owner}.shape[{index}]"
