"""A tensor as text, laid out as torch lays it out."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.large.copying import widened
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.sealing import Sealed
from specnn_runtime._tensor.tensor import Tensor

_PROFILES: dict[str, dict[str, Any]] = {
    "default": {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None},
    "short": {"precision": 2, "edgeitems": 2},
    "full": {"threshold": np.inf},
}
_options = dict(_PROFILES["default"])


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    *,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. One with more than `threshold` elements shows `edgeitems` at each end."""
    if profile is not None:
        if profile not in _PROFILES:
            raise ValueError(f"set_printoptions: profile must be one of {list(_PROFILES)}, got {profile!r}")
        _options.update(_PROFILES["default"] | _PROFILES[profile])
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    _options.update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


@contextlib.contextmanager
def printoptions(**options: Any) -> Iterator[None]:
    """Do `set_printoptions` for the length of a block."""
    before = dict(_options)
    try:
        set_printoptions(**options)
        yield
    finally:
        _options.update(before)


def _float_style(shown: Array) -> Callable[[float], str]:
    sizes = np.abs(shown[np.isfinite(shown) & (shown != 0)]).astype(np.float64)
    low, high = (float(sizes.min()), float(sizes.max())) if sizes.size else (1, 1)
    scientific = _options["sci_mode"]
    if scientific is None:
        scientific = high > 1000 * low or high > 1e8 or low < 1e-4
    style = "#.0f" if (sizes % 1 == 0).all() else f".{_options['precision']}f"
    return lambda value: format(value, f".{_options['precision']}e" if scientific else style)


def _style(shown: Array) -> tuple[Callable[[Any], str], int]:
    """Return how to write one of these values, and the width that it takes."""
    floats = shown.dtype.kind == "f"
    style: Callable[[Any], str] = _float_style(shown) if floats else str
    measured = shown[np.isfinite(shown) & (shown != 0)] if floats else shown
    width = max((len(style(value)) for value in measured.ravel().tolist()), default=1)
    return lambda value: style(value).rjust(width), width


def _complex_style(shown: Array) -> tuple[Callable[[Any], str], int]:
    (real, real_width), (imaginary, imaginary_width) = _style(shown.real), _style(shown.imag)

    def style(value: complex) -> str:
        return f"{real(value.real)}+{imaginary(value.imag).lstrip()}j".replace("+-", "-")

    return style, real_width + imaginary_width + 1


def _values(array: Array, indent: int) -> str:
    edge, shortened = _options["edgeitems"], array.size > _options["threshold"]
    shown = array
    for axis, length in enumerate(array.shape):
        if shortened and length > 2 * edge:
            shown = shown.take([*range(edge), *range(-edge, 0)], axis)
    style, width = _complex_style(shown) if array.dtype.kind == "c" else _style(shown)

    def nested(part: Array, indent: int) -> str:
        if part.ndim == 0:
            return style(part.item())
        cut = shortened and len(part) > 2 * edge
        items = [
            nested(part[i, ...], indent + 1)
            for i in ([*range(edge), *range(-edge, 0)] if cut else range(len(part)))
        ]
        if cut:
            items.insert(edge, " ..." if part.ndim == 1 else "...")
        if part.ndim == 1:
            count = max(1, (_options["linewidth"] - indent) // (width + 2))
            items = [", ".join(items[start : start + count]) for start in range(0, len(items), count)]
        return "[" + ("," + "\n" * max(1, part.ndim - 1) + " " * (indent + 1)).join(items) + "]"

    return nested(array, indent)


def text(self: Tensor) -> str:
    array, notes = self._array, []
    prefix = f"{type(self).__name__}(" if self._overrides else "tensor("
    if isinstance(array, Sealed):
        return f"{prefix}<being traced>, size={array.shape}, dtype={self.dtype})"
    default, has_values = dtypes.get_default_dtype(), array.size and not self.is_meta
    implied = [default, *((dtypes.int64, dtypes.bool, default.to_complex()) if has_values else ())]
    if self.is_meta:
        notes.append("device='meta'")
    if self.is_meta or (not array.size and array.ndim != 1):
        notes.append(f"size={array.shape}")
    if self.dtype not in implied:
        notes.append(f"dtype={self.dtype}")
    if self.requires_grad:
        notes.append("requires_grad=True" if self.grad_fn is None else f"grad_fn={self.grad_fn}")
    result = prefix + (
        _values(widened(np.asarray(array)), len(prefix)) if has_values else "..." if self.is_meta else "[]"
    )
    for note in notes:
        fits = len(result) - result.rfind("\n") + len(note) + 3 <= _options["linewidth"]
        result += f", {note}" if fits else f",\n{' ' * len(prefix)}{note}"
    return result + ")"
