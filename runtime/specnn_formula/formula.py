"""A whole formula: its operands and results with their axes, and the formula of its gradients."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from specnn_formula.derivatives import Seed, gradients
from specnn_formula.tree import REDUCTIONS, Node, as_node, substitute, variable, variables_in, walk

# A tensor's axes in order: names, at most one `*group` of any number of axes, and UNIT.
Axes: TypeAlias = tuple[str, ...]
# An axis of size 1 that lines up with nothing.
UNIT = "1"


def names_of(axes: Iterable[str]) -> list[str]:
    """The names by which trees know these axes. A group counts as one axis, without its star."""
    return [axis.removeprefix("*") or axis for axis in axes if axis != UNIT]


def tensor(name: str, axes: Axes) -> Node:
    return variable(name, names_of(axes))


class Result(NamedTuple):
    """A value and the axes that it is stored with. It repeats along those that it lacks."""

    axes: Axes
    value: Node


@dataclass(frozen=True, eq=False)
class Formula:
    """Results as trees over operands, which are tensors, and settings, which are numbers."""

    operands: Mapping[str, Axes]
    settings: tuple[str, ...]
    results: Mapping[str, Result]
    # For a formula of one result: derivatives that are written out, or None for no gradient. They may read
    # the result as a variable. See `may_state_derivative`.
    derivatives: Mapping[str, Node | None] = field(default_factory=dict)

    @property
    def values(self) -> list[Node]:
        return [result.value for result in self.results.values()]

    @property
    def differentiable(self) -> list[str]:
        return [name for name in self.operands if self.derivatives.get(name, ...) is not None]

    def may_state_derivative(self, name: str) -> bool:
        """Whether one derivative for each position says all there is to say about an operand.

        It does unless a reduction mixes the operand's values along an axis that the result has too.
        """
        kept = {axis for result in self.results.values() for axis in names_of(result.axes)}
        return not any(
            kept & set(node.payload) & set(names_of(self.operands[name])) and name in variables_in([node])
            for node in walk(self.values)
            if node.op in REDUCTIONS
        )

    def backward(self, wanted: Iterable[str]) -> Formula:
        """Return the formula of the gradients of the `wanted` operands, as results in that order.

        Its operands are first a gradient for each result, then the operands and results that it reads.
        """
        taken = {*self.operands, *self.settings, *self.results}
        incoming = {fresh(f"grad_{name}", taken): result.axes for name, result in self.results.items()}
        outgoing = {
            fresh(f"grad_{name}", taken): Result(self.operands[name], gradient)
            for name, gradient in self._gradients([*wanted], incoming).items()
        }
        read = variables_in(result.value for result in outgoing.values())
        known = {**self.operands, **{name: result.axes for name, result in self.results.items()}}
        saved = {name: axes for name, axes in known.items() if name in read}
        return Formula(incoming | saved, self.settings, outgoing)

    def _gradients(self, wanted: list[str], incoming: dict[str, Axes]) -> dict[str, Node]:
        seeds = [
            Seed(result.value, frozenset(names_of(axes)), tensor(name, axes))
            for result, (name, axes) in zip(self.results.values(), incoming.items(), strict=True)
        ]
        variables = {name: tensor(name, self.operands[name]) for name in wanted}
        derived = [name for name in wanted if name not in self.derivatives]
        values = self._through_results(gradients(seeds, [variables[name] for name in derived]))
        found = dict(zip(derived, values, strict=True))
        for name, node in variables.items():
            if (slope := self.derivatives.get(name)) is not None:
                [found[name]] = gradients(
                    [Seed(node, seeds[0].axes | node.axes, seeds[0].gradient, slope)], [node]
                )
        return {name: found.get(name, as_node(0)) for name in wanted}

    def _through_results(self, values: list[Node]) -> list[Node]:
        """Read the result rather than compute it again where that frees the operand, as for exp and tanh."""
        if len(self.operands) != 1 or len(self.results) != 1:
            return values
        [(name, result)] = self.results.items()
        shorter = substitute(values, {result.value: tensor(name, result.axes)})
        return shorter if self.operands.keys().isdisjoint(variables_in(shorter)) else values


def fresh(name: str, taken: set[str]) -> str:
    """Return a name like `name` that is not `taken`, and take it."""
    while name in taken:
        name += "_"
    taken.add(name)
    return name
