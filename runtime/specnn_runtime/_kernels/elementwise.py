"""Kernels that apply formulas to broadcast arrays.

Numba has no loop over a function's arguments, so each kernel's source is written out for its number of
arrays and settings. Only numbers go into that source. One kernel serves every pattern of broadcasting.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from specnn_runtime._kernels import wide
from specnn_runtime._kernels.layouts import Shape, merged_axes
from specnn_runtime._native import Array, Kernel, kernel, vector
from specnn_runtime._native.vector.emit import Lanes
from specnn_runtime._native.vector.primitive import Argument, primitive

# An item is a piece of a row: long enough to hide its set-up, and short enough to sum in float32. Sums do
# not depend on the number of threads, because the pieces do not.
_PIECE = 4096


class Grid(NamedTuple):
    """Broadcast arrays as planes of rows. Along each of the three axes an array either runs or repeats."""

    extents: Shape
    runs: tuple[tuple[bool, ...], ...]  # for each array, along each axis
    items: int
    table: Array  # for kernels: rows, width and pieces, then each array's three steps


class Formula(NamedTuple):
    """A helper, and for each of its parameters a position among the arrays, followed by the settings."""

    function: Callable[..., Any]
    positions: tuple[int, ...]


def grid_for(shape: Shape, steps: Sequence[Shape]) -> Grid | None:
    """Merge axes, given each array's steps along them. None if over three remain or rows have gaps."""
    axes = merged_axes(zip(shape, *steps, strict=True))
    if len(axes) > 3 or (axes and max(axes[-1][1:]) > 1):
        return None
    extents, *own_steps = zip(*[(1,) * (1 + len(steps))] * (3 - len(axes)), *axes, strict=True)
    planes, rows, width = extents
    runs = tuple(tuple(step != 0 for step in own) for own in own_steps)
    pieces = math.ceil(width / _PIECE)
    table = np.array([(rows, width, pieces), *own_steps], np.int64).ravel()
    return Grid(extents, runs, planes * rows * pieces, table)


class Signature(NamedTuple):
    """How many arrays and settings a kernel takes, and whether the arrays may differ in shape."""

    arrays: int
    settings: int
    broadcasts: bool


def forward_kernel(value: Formula, signature: Signature) -> Kernel:
    """Return `kernel(table, out, *arrays, *settings)`, for flat arrays. `out` may be one of them."""
    return _build(
        "forward", ["out"], [value], signature, [f"store_wide(out, at, f0({_arguments(value)}), left)"]
    )


def backward_kernel(derivatives: dict[int, Formula], signature: Signature) -> Kernel:
    """Return `kernel(table, incoming, *gradients, *arrays, *settings)` for derivatives in some arrays.

    An array that runs along the rows gets a gradient for every element of the output. One that repeats gets
    a sum for every item. If the arrays may broadcast, `incoming` may be one value for all elements.
    """
    uniform = "splat(zeros, incoming[0]) if incoming.size == 1 else " * signature.broadcasts
    before, body, after = [], [f"gradient = {uniform}load_like(zeros, incoming, at, left)"], []
    for n, (array, formula) in enumerate(derivatives.items()):
        before.append(f"total{n} = zeros")
        body.append(f"term{n} = chain(gradient, f{n}({_arguments(formula)}))")
        kept = f"store_wide(gradient{n}, at, term{n}, left)"
        added = f"total{n} += where(first(zeros, left), term{n}, 0)"
        body += [f"if runs{array}: {kept}", f"else: {added}"] if signature.broadcasts else [kept]
        after.append(f"if not runs{array}: gradient{n}[item] = sum_lanes(total{n})")
    own = ["incoming", *(f"gradient{n}" for n in range(len(derivatives)))]
    return _build("backward", own, [*derivatives.values()], signature, body, before, after)


@primitive(lambda gradient, derivative: gradient)
def chain(gradient: Argument, derivative: Argument) -> Lanes:
    """Multiply a gradient by a derivative. A mask selects instead, so that it stops infinity and NaN."""
    if getattr(derivative.type, "dtype", None) == types.boolean:
        return derivative.lanes.select(gradient.lanes, gradient.lanes.like(0))
    return gradient.lanes * derivative.lanes_of(gradient.type)


# Arrays of one shape need only this loop, which compiles sooner.
_ONE_SHAPE = """
def {name}(start, stop, table, {parameters}):
    zeros = wide_zeros({like}, 4)
    {once}
    at, end = start * PIECE, min(stop * PIECE, {like}.size)
    while at < end:
            left = end - at
            {body}
            at += lanes(zeros)
"""
# Rows may be short, so these vectors are narrower.
_BROADCAST = """
def {name}(start, stop, table, {parameters}):
    zeros = wide_zeros({like}, 2)
    rows, width, pieces = table[0], table[1], table[2]
    {once}
    line, piece = start // pieces, start % pieces
    plane, row = line // rows, line % rows
    for item in range(start, stop):
        {before}
        column, end = piece * PIECE, min(piece * PIECE + PIECE, width)
        while column < end:
            at, left = line * width + column, end - column
            {body}
            column += lanes(zeros)
        {after}
        piece += 1
        if piece == pieces:
            piece, line, row = 0, line + 1, row + 1
            if row == rows:
                row, plane = 0, plane + 1
"""


def _arguments(formula: Formula) -> str:
    return ", ".join(f"v{position}" for position in formula.positions)


def _build(
    name: str,
    own: list[str],
    formulas: Sequence[Formula],
    signature: Signature,
    body: Sequence[str],
    before: Sequence[str] = (),
    after: Sequence[str] = (),
) -> Kernel:
    arrays, settings, broadcasts = signature
    read = sorted({n for formula in formulas for n in formula.positions if n < arrays})
    once = [f"v{n} = splat(zeros, a{n})" for n in range(arrays, arrays + settings)]
    origins = [f"at{n} = plane * table[{3 * n + 3}] + row * table[{3 * n + 4}]" for n in read]
    load = "v{0} = load_like(zeros, a{0}, at, left)"
    if broadcasts:
        once += [f"runs{n} = table[{3 * n + 5}] != 0" for n in range(arrays)]
        load = "v{0} = load_like(zeros, a{0}, at{0} + column, left) if runs{0} else splat(zeros, a{0}[at{0}])"
    source = (_BROADCAST if broadcasts else _ONE_SHAPE).format(
        name=f"elementwise_{name}",
        parameters=", ".join([*own, *(f"a{n}" for n in range(arrays + settings))]),
        like=own[0],
        once="\n    ".join(once),
        before="\n        ".join([*origins, *before]),
        body="\n            ".join([*map(load.format, read), *body]),
        after="\n        ".join(after),
    )
    scope: dict[str, Any] = (
        vars(vector) | vars(wide) | {"__name__": __name__, "chain": chain, "PIECE": _PIECE}
    )
    scope |= {f"f{n}": formula.function for n, formula in enumerate(formulas)}
    exec(compile(source, "<elementwise>", "exec"), scope)
    return kernel(scope[f"elementwise_{name}"])
