"""Comparing results in tests."""

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from specnn_runtime._tensor import Tensor, as_tensor, dtypes

# Relative and absolute. Other dtypes must be equal.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
    dtypes.complex64: (1.3e-6, 1e-5),
    dtypes.complex128: (1e-7, 1e-7),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raise AssertionError unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    Both are tensors, arrays, numbers, None, or sequences and mappings of those. Give both tolerances, or
    neither to have those of the dtype.
    """
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    checked = {"shape": True, "device": check_device, "dtype": check_dtype, "stride": check_stride}
    names = [name for name, wanted in checked.items() if wanted]
    try:
        for place, got, want in _pairs(actual, expected, ""):
            related = isinstance(got, type(want)) or isinstance(want, type(got))
            are_numbers = isinstance(got, numbers.Number) and isinstance(want, numbers.Number)
            if not (type(got) is type(want) or are_numbers or (related and allow_subclasses)):
                raise TypeError(f"assert_close: cannot compare {type(got)} with {type(want)}{place}")
            _compare(_as_tensor(got), _as_tensor(want), names, rtol, atol, equal_nan, place)
    except AssertionError as error:
        raise AssertionError(msg(str(error)) if callable(msg) else msg or str(error)) from None


def _pairs(actual: Any, expected: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    place = path and f" at item {path}"
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys differ{place}: {list(actual)} != {list(expected)}")
        for key in actual:
            yield from _pairs(actual[key], expected[key], f"{path}[{key!r}]")
    elif all(isinstance(one, Sequence) and not isinstance(one, str) for one in (actual, expected)):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths differ{place}: {len(actual)} != {len(expected)}")
        for index, pair in enumerate(zip(actual, expected, strict=True)):
            yield from _pairs(*pair, f"{path}[{index}]")
    elif actual is not None and expected is not None:
        yield place, actual, expected
    elif actual is not expected:
        raise AssertionError(f"Only one is None{place}")


def _as_tensor(value: Any) -> Tensor:
    return as_tensor(
        np.asarray(value) if isinstance(value, numbers.Number) else value,
        device=getattr(value, "device", "cpu"),
    )


def _compare(
    actual: Tensor,
    expected: Tensor,
    attributes: list[str],
    rtol: float | None,
    atol: float | None,
    equal_nan: bool,
    place: str,
) -> None:
    for name in attributes:
        mine, theirs = (
            one.stride() if name == "stride" else getattr(one, name) for one in (actual, expected)
        )
        if mine != theirs:
            raise AssertionError(f"The {name}s differ{place}: {mine} != {theirs}")
    if actual.is_meta or expected.is_meta:
        return
    if rtol is None or atol is None:
        rtol, atol = max(_TOLERANCES.get(one.dtype, (0, 0)) for one in (actual, expected))
    got, want = (one.numpy(force=True) for one in (actual, expected))
    exact = got == want
    wide = np.complex128 if actual.is_complex() or expected.is_complex() else np.float64
    got, want = got.astype(wide), want.astype(wide)
    with np.errstate(all="ignore"):
        close = np.isclose(got, want, rtol, atol, equal_nan)
        # Large integers that differ may be the same float.
        wrong = ~close if rtol or atol else ~(exact | (close & np.isnan(got)))
        if not wrong.any():
            return
        absolute = np.where(wrong, np.abs(got - want), 0)
        relative = np.where(wrong, absolute / np.abs(want), 0)
    lines = [f"The values are not close{place}: {wrong.sum()} of {wrong.size} differ."]
    for kind, errors, allowed in (("absolute", absolute, atol), ("relative", relative, rtol)):
        index = tuple(map(int, np.unravel_index(errors.argmax(), errors.shape)))
        lines.append(f"Largest {kind} difference: {errors[index]:.6g} at {index}, where {allowed} is allowed")
    raise AssertionError("\n".join(lines))
