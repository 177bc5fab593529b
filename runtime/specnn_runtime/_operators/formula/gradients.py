"""What a formula's forward pass keeps for its backward pass."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from specnn_formula.formula import Formula, Result, fresh, names_of, tensor
from specnn_formula.tree import Node, substitute, walk


class Passes(NamedTuple):
    """A forward formula with further results, the `extras`, which spare backward the sums that made them."""

    forward: Formula
    extras: dict[Node, str]
    # Whatever backward may read. Extras have no history, so the operands that made them are here too.
    saves: tuple[str, ...]


@lru_cache(maxsize=4096)
def passes_of(formula: Formula) -> Passes:
    backward = formula.backward(formula.differentiable)
    arrays = [*formula.operands.values(), *(result.axes for result in formula.results.values())]
    # No extremes: backward compares values with them, so it must compute both alike. Nor anything that is
    # larger than the arrays we have.
    sums = {
        node: tuple(axis for axis in axes if not node.axes.isdisjoint(names_of([axis])))
        for node in walk(formula.values)
        for axes in arrays
        if node.op in ("sum", "mean") and node.axes.issubset(names_of(axes))
    }
    taken = {*formula.operands, *formula.settings, *formula.results}
    extras = {node: fresh("sum", taken) for node in walk(backward.values, sums) if node in sums}
    results = {name: Result(sums[node], node) for node, name in extras.items()}
    saves = (*[*backward.operands][len(formula.results) :], *results)
    return Passes(
        replace(formula, results={**formula.results, **results}) if extras else formula, extras, saves
    )


@lru_cache(maxsize=4096)
def backward_of(formula: Formula, wanted: tuple[str, ...], reads_extras: bool) -> Formula:
    """The gradients of `wanted`, from the results' gradients and then what `passes_of` saves."""
    forward, extras, saves = passes_of(formula)
    backward = formula.backward(wanted)
    axes = {**forward.operands, **{name: result.axes for name, result in forward.results.items()}}
    kept = {node: tensor(name, axes[name]) for node, name in extras.items() if reads_extras}
    values = substitute(backward.values, kept)
    return Formula(
        dict([*backward.operands.items()][: len(formula.results)])
        | {name: axes[name] for name in saves if reads_extras or name not in extras.values()},
        formula.settings,
        {
            name: Result(result.axes, value)
            for (name, result), value in zip(backward.results.items(), values, strict=True)
        },
    )
