"""Padding and cropping, in every mode."""

from functools import lru_cache
from math import prod
from typing import Any

import numpy as np

from specnn_runtime._kernels.padding import (
    CIRCULAR,
    CONSTANT,
    REFLECT,
    REPLICATE,
    pad_with_constant,
    pad_with_copies,
)
from specnn_runtime._kernels.rows import as_bits
from specnn_runtime._native import Array, launch
from specnn_runtime._operators.allocation import allocate
from specnn_runtime._operators.axis_maps import Terms, axis_map, carry_back, picking
from specnn_runtime._operators.contract import operator

MODES = {"constant": CONSTANT, "reflect": REFLECT, "replicate": REPLICATE, "circular": CIRCULAR}

# What goes before and after each of the last axes, in the axes' order. Negative amounts crop.
Margins = tuple[tuple[int, int], ...]


@lru_cache
def _check(shape: tuple[int, ...], margins: Margins, mode: str) -> None:
    leading = len(shape) - len(margins)
    if mode != "constant" and not (1 <= len(margins) <= 3 and leading in (1, 2)):
        raise NotImplementedError(
            f"pad: mode {mode!r} pads 1 to 3 axes that follow 1 or 2 others, "
            f"got {2 * len(margins)} amounts for input {list(shape)}"
        )
    if mode in ("reflect", "replicate"):
        if 0 in shape[leading - 1 :]:
            raise RuntimeError(f"pad: in mode {mode!r} only the batch may be empty, got input {list(shape)}")
        if all(size + sum(margin) < 1 for size, margin in zip(shape[leading:], margins, strict=True)):
            raise RuntimeError(f"pad: padding {margins} leaves nothing of input {list(shape)}")
    for axis, (before, after) in enumerate(margins, leading):
        size = shape[axis]
        kept = size + min(before, 0) + min(after, 0)
        if (kept if mode in ("constant", "circular") else size + before + after) < 0:
            raise RuntimeError(
                f"pad: padding ({before}, {after}) crops more than axis {axis} of {list(shape)}"
            )
        most = size - 1 if mode == "reflect" else kept
        if mode in ("reflect", "circular") and max(before, after) > most:
            raise RuntimeError(
                f"pad: in mode {mode!r}, axis {axis} of {list(shape)} takes padding of at most {most}, "
                f"got ({before}, {after})"
            )


@lru_cache
def _plan(shape: tuple[int, ...], margins: Margins, mode: str, dtype: Any, value: Any) -> tuple[Any, ...]:
    """Return the output's shape, both shapes with four axes, and the kernel's other arguments."""
    leading, ones = len(shape) - len(margins), (1,) * (3 - len(margins))
    sizes = tuple(size + sum(margin) for size, margin in zip(shape[leading:], margins, strict=True))
    front, before = (prod(shape[:leading]), *ones), (0,) * len(ones) + tuple(margin[0] for margin in margins)
    settings = before, as_bits(np.array([value], dtype)) if mode == "constant" else MODES[mode]
    return shape[:leading] + sizes, front + shape[leading:], front + sizes, settings


def _padded(x: Array, margins: Margins, mode: str, value: Any = 0) -> Array:
    shape, source, target, settings = _plan(x.shape, margins, mode, x.dtype, value)
    if len(margins) > 3:
        # Once the later axes are padded, they count as one.
        rest = x.ndim - len(margins) + 1
        folded = _padded(x, margins[1:], mode, value).reshape(*x.shape[:rest], prod(shape[rest:]))
        return _padded(folded, (margins[0], (0, 0)), mode, value).reshape(shape)
    out = allocate("pad", shape, x.dtype)
    if size := out.size:
        kernel = pad_with_constant if mode == "constant" else pad_with_copies
        launch(
            kernel,
            size // target[3],
            as_bits(x.reshape(source)),
            as_bits(out.reshape(target)),
            *settings,
            work=size,
        )
    return out


@operator(linear={"value": 0}, complex="by_parts")
def pad(input: Array, *, margins: Margins, mode: str, value: Any) -> Array:
    _check(input.shape, margins, mode)
    return _padded(input, margins, mode, value)


def _copies(inputs: int, outputs: int, margin: tuple[int, int], mode: str) -> Terms:
    return picking(_padded(np.arange(inputs), (margin,), mode))


@pad.define_backward
def _pad_backward(grad: Array, *, margins: Margins, mode: str, shapes: Any) -> Array:
    if mode == "constant":
        return _padded(grad, tuple([(-before, -after) for before, after in margins]), mode)
    axes = zip(shapes[0][-len(margins) :], grad.shape[-len(margins) :], margins, strict=True)
    maps = [axis_map(_copies, size, to, grad.dtype, margin, mode) for size, to, margin in axes if grad.size]
    return carry_back(maps, grad, shapes[0])
