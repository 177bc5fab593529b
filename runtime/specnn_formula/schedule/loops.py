"""The loop axes of one call: ordered as memory is, without axes of size 1, and merged where they can be."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from specnn_formula.formula import UNIT, Axes, Formula, names_of
from specnn_formula.shapes import Extents, Shape, shape_of
from specnn_formula.tree import REDUCTIONS, variables_in, walk

# An innermost axis this short would leave most of a vector empty. It is written out instead, position by
# position, so that vectors run along the axis before it. That multiplies the code, and pays on large calls.
_LONGEST_UNROLLED, _MOST_UNROLLED_NODES, _WORTH_UNROLLING = 8, 600, 8192
# A row this short costs as much to start and to sum across its lanes as to compute.
_SHORT_ROW, _USES_PER_COPY = 128, 8
# Too few positions to share among threads, if there is enough work to share.
_SCARCE, _WORTH_SHARING = 8, 65536
# Too many rows for a strip of them to stay in cache.
_LONG = 1024

# One axis of an array: a named axis, or one of a group's.
_Dim = tuple[str, int]


class Structure(NamedTuple):
    """All that a schedule depends on, besides the formula."""

    # Outermost first: each loop axis, and the named axes that it covers.
    axes: tuple[tuple[str, frozenset[str]], ...]
    # The loop axes of each array. An operand that repeats along one lacks it.
    arrays: tuple[tuple[str, tuple[str, ...]], ...]
    # The size of the innermost axis if it is written out, else 0.
    unrolled: int
    scarce: frozenset[str]
    long: frozenset[str]


class Loops(NamedTuple):
    structure: Structure
    sizes: dict[str, int]
    # For each array, in elements. The last one that is not 0 is 1.
    strides: dict[str, dict[str, int]]
    # The arrays that loops cannot walk as they lie. They walk a contiguous copy, with its axes in this order.
    copied: dict[str, Shape]


class _Survey(NamedTuple):
    arrays: dict[str, Axes]
    order: list[str]
    reductions: dict[str, frozenset[Axes]]  # for each axis, the sets of axes that it is removed with
    nodes: int


def find_loops(formula: Formula, extents: Extents, strides: Mapping[str, Shape | None]) -> Loops:
    """`strides` are each operand's, in elements, or None if it must be copied. Results are contiguous."""
    survey = _survey(formula)
    survey = survey._replace(order=_with_long_rows(survey, extents))
    rank = {axis: position for position, axis in enumerate(survey.order)}
    steps, copied = {}, {}
    for name, axes in survey.arrays.items():
        dims = [dim for axis in axes for dim in _dims(axis, extents)]
        shape = shape_of(axes, extents)
        order = sorted(range(len(dims)), key=lambda n: rank.get(dims[n][0], -1))
        given = (0 not in shape and strides.get(name)) or _contiguous(shape)
        own = {dims[n]: given[n] for n in order if shape[n] != 1 and given[n]}
        is_walkable = min(own.values(), default=1) > 0 and [1, *own.values()][-1] == 1
        if not is_walkable or strides.get(name, ()) is None:
            copied[name] = tuple(order)
            packed = _contiguous(tuple(shape[n] for n in order))
            own = {dims[n]: step for n, step in zip(order, packed, strict=True) if shape[n] != 1}
        steps[name] = own
    return _merged(survey, extents, steps, copied)


def _with_long_rows(survey: _Survey, extents: Extents) -> list[str]:
    """Where each element is used many times, as in all pairwise distances, transposing an array is cheap.

    If rows are short, that buys longer ones: the axis that takes the least copying goes innermost.
    """
    sizes = {axis: math.prod(extents[axis]) for axis in survey.order}
    row = next((size for size in reversed(sizes.values()) if size > 1), 0)
    work = math.prod(sizes.values())
    if not _LONGEST_UNROLLED < row <= _SHORT_ROW or work < _WORTH_UNROLLING:
        return survey.order
    arrays = [names_of(axes) for axes in survey.arrays.values()]
    copying = {
        axis: sum(math.prod(map(sizes.__getitem__, axes)) for axes in arrays if axis in axes[:-1])
        for axis, size in sizes.items()
        if size > max(row, _SHORT_ROW // 4)
    }
    best = min(copying, key=copying.__getitem__, default=None)
    if best is None or copying[best] * _USES_PER_COPY > work:
        return survey.order
    return [*(axis for axis in survey.order if axis != best), best]


def _merged(
    survey: _Survey, extents: Extents, steps: dict[str, dict[_Dim, int]], copied: dict[str, Shape]
) -> Loops:
    covered: dict[str, frozenset[str]] = {}
    sizes: dict[str, int] = {}
    strides: dict[str, dict[str, int]] = {name: {} for name in steps}
    loop = previous = ""
    for axis in survey.order:
        for position, size in enumerate(extents[axis]):
            if size == 1:
                continue
            inner = {name: own.get((axis, position), 0) for name, own in steps.items()}
            follows = survey.reductions.get(previous) == survey.reductions[axis] and all(
                strides[name].get(loop, 0) == max(size, 1) * step for name, step in inner.items()
            )
            loop, previous = loop if follows else f"#{len(sizes)}", axis
            sizes[loop] = sizes.get(loop, 1) * size
            covered[loop] = covered.get(loop, frozenset()) | {axis}
            for name, step in inner.items():
                if step:
                    strides[name][loop] = step
    work = math.prod(sizes.values())
    structure = Structure(
        tuple(covered.items()),
        tuple((name, tuple(own)) for name, own in strides.items()),
        sizes[loop] if work >= _WORTH_UNROLLING and _may_unroll(survey, sizes, strides) else 0,
        frozenset(axis for axis, size in sizes.items() if size < _SCARCE and work >= _WORTH_SHARING),
        frozenset(axis for axis, size in sizes.items() if size > _LONG),
    )
    return Loops(structure, sizes, strides, copied)


def _may_unroll(survey: _Survey, sizes: dict[str, int], strides: dict[str, dict[str, int]]) -> bool:
    """The short rows must follow each other without gaps, so that one wide access moves many of them."""
    if len(sizes) < 2:
        return False
    axis, size = [*sizes.items()][-1]
    is_dense = all([*own.values()][-2:-1] in ([], [size]) for own in strides.values() if axis in own)
    return is_dense and size <= _LONGEST_UNROLLED and size * survey.nodes <= _MOST_UNROLLED_NODES


@lru_cache(maxsize=4096)
def _survey(formula: Formula) -> _Survey:
    read = variables_in(formula.values)
    arrays = {name: axes for name, axes in formula.operands.items() if name in read}
    arrays |= {name: result.axes for name, result in formula.results.items()}
    order = _common_order([names_of(axes) for axes in arrays.values()])
    nodes = walk(formula.values)
    removed = {node.payload for node in nodes if node.op in REDUCTIONS}
    reductions = {axis: frozenset(axes for axes in removed if axis in axes) for axis in order}
    return _Survey(arrays, order, reductions, len(nodes))


def _common_order(arrays: list[list[str]]) -> list[str]:
    """Order all axes as every array does. Where arrays disagree, the first one with the most axes wins."""
    order = []
    while arrays := sorted(filter(None, arrays), key=len, reverse=True):
        later = {axis for axes in arrays for axis in axes[1:]}
        order.append(next((axes[0] for axes in arrays if axes[0] not in later), arrays[0][0]))
        arrays = [[axis for axis in axes if axis != order[-1]] for axes in arrays]
    return order


def _dims(axis: str, extents: Extents) -> list[_Dim]:
    if axis == UNIT:
        return [(UNIT, 0)]
    [name] = names_of([axis])
    return [(name, position) for position in range(len(extents[name]))]


def _contiguous(shape: Shape) -> Shape:
    return tuple(math.prod(size or 1 for size in shape[n + 1 :]) for n in range(len(shape)))
