"""Matching the shapes of a call against the named axes of a formula."""

from collections.abc import Mapping
from typing import TypeAlias

from specnn_formula.formula import UNIT, Axes, names_of

Shape: TypeAlias = tuple[int, ...]
# The shape that each name stands for: one size for an axis, and any number of them for a group.
Extents: TypeAlias = dict[str, Shape]


class ShapeError(ValueError):
    """The shapes of a call do not fit a formula's axes."""


def bind(operands: Mapping[str, Axes], shapes: Mapping[str, Shape]) -> Extents:
    """Find what each axis name stands for. Equal names must have equal sizes."""
    extents: Extents = {}
    first_seen: dict[str, str] = {}
    for operand, axes in operands.items():
        for axis, extent in zip(axes, _divided(operand, axes, shapes[operand]), strict=True):
            for name in names_of([axis]):
                other = first_seen.setdefault(name, operand)
                if extents.setdefault(name, extent) != extent:
                    raise ShapeError(
                        f"{axis} is {_sizes(axis, extents[name])} in {other} {_declared(operands[other])} of "
                        f"shape {list(shapes[other])}, but {_sizes(axis, extent)} in {operand} "
                        f"{_declared(axes)} of shape {list(shapes[operand])}"
                    )
    return extents


def shape_of(axes: Axes, extents: Extents) -> Shape:
    return tuple(size for axis in axes for size in ((1,) if axis == UNIT else extents[names_of([axis])[0]]))


def _divided(operand: str, axes: Axes, shape: Shape) -> list[Shape]:
    """Cut a shape into one part for each axis or group."""
    single = sum(not axis.startswith("*") for axis in axes)
    spare = len(shape) - single
    if spare < 0 or (spare and single == len(axes)):
        count = f"{'at least ' * (single < len(axes))}{single} {'axis' if single == 1 else 'axes'}"
        raise ShapeError(f"{operand} must have {count} {_declared(axes)}, got shape {list(shape)}")
    parts, start = [], 0
    for axis in axes:
        stop = start + (spare if axis.startswith("*") else 1)
        parts.append(shape[start:stop])
        if axis == UNIT and shape[start] != 1:
            raise ShapeError(f"{operand} must have the axes {_declared(axes)}, got shape {list(shape)}")
        start = stop
    return parts


def _declared(axes: Axes) -> str:
    return f"[{', '.join(axes)}]"


def _sizes(axis: str, extent: Shape) -> object:
    return list(extent) if axis.startswith("*") else extent[0]
