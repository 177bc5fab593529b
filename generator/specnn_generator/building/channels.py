"""Finds the axis along which a parameter or buffer of an `elementwise` formula lies.

Such a spec need not name it. Then a parameter lies along axis 1 and a buffer along the last, unless the
names of the input's axes or the sizes in the examples show that the other of the two is meant.
"""

from collections.abc import Iterable

from specnn_formula.formula import Axes
from specnn_generator.building.axes import declaration, index_of
from specnn_generator.building.cases import examples
from specnn_generator.building.context import Context
from specnn_generator.model import ExampleTensor, Input, State
from specnn_generator.problems import Problem

_CHANNELS, _LAST = 1, -1


def positions(context: Context, operands: Iterable[str]) -> dict[str, int]:
    """The axis of each of the `operands` that does not simply broadcast."""
    operands = list(operands)
    inputs = [context.inputs[name] for name in operands if name in context.inputs]
    found = {}
    for state in (context.state[name] for name in operands if name in context.state):
        is_vector = state.sizes is not None and len(state.sizes) == 1 and not state.sizes[0].startswith("*")
        axis = _CHANNELS if state.kind == "parameter" else _LAST
        if is_vector and inputs and state.sizes != ("1",):
            axis = _position(context, state, inputs, axis)
        if state.sizes != () and (state.kind == "parameter" or axis != _LAST):
            found[state.name] = axis
    return found


def _position(context: Context, state: State, inputs: list[Input], usual: int) -> int:
    [size] = state.sizes or ()
    widest = max(inputs, key=lambda input: len(input.axes or ()))
    axes, other = widest.axes or ("*",), -usual
    if axes.count(size) == 1:
        if size == _name_at(usual, axes):
            return usual
        return _LAST if size == axes[-1] else index_of(size, axes)
    shown = _shown_by_examples(context, size, widest)
    if usual in shown or _name_at(other, axes) in (None, _name_at(usual, axes)):
        return usual
    if other in shown or _name_at(usual, axes) is None:
        return other
    first, second = _name_at(usual, axes), _name_at(other, axes)
    message = (
        f"{context.name}: {state.name} lies along {first}, but no example tells that from {second}; "
        f"say which is meant, as in 'axes: [{first}]'"
    )
    context.doubts.append(Problem(declaration(context, state.name, context.spec.at), message))
    return usual


def _name_at(index: int, axes: Axes) -> str | None:
    """The name of the axis at 1 or -1, unless a group may reach there."""
    reach = axes[:2] if index == _CHANNELS else axes[-1:]
    named = len(axes) > max(index, 0) and not any(axis.startswith("*") for axis in reach)
    return axes[index] if named else None


def _shown_by_examples(context: Context, size: str, input: Input) -> set[int]:
    """Those of the two axes that, in some example, have the size while the other has not."""
    shown = set()
    for section in ("examples", "bench") if "module" in context.spec else ():
        for example in examples(context, section, None):
            given = example.inputs.get(input.name)
            shape = given.shape or () if isinstance(given, ExampleTensor) else ()
            default = context.options[size].default if size in context.options else size
            count = str(example.options.get(size, default))
            if len(shape) > 1 and shape[_CHANNELS] != shape[_LAST]:
                shown |= {axis for axis in (_CHANNELS, _LAST) if str(shape[axis]) == count}
    return shown
