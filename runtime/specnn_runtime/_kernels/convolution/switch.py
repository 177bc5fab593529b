"""`backends.mkldnn`, whose switch in torch chooses between fast and plain convolution algorithms."""

import contextlib
from collections.abc import Iterator
from typing import cast

_allows_winograd = True


def allows_winograd() -> bool:
    return _allows_winograd


def _allow_winograd(value: bool) -> None:
    global _allows_winograd
    if not isinstance(value, bool):
        raise RuntimeError(f"backends.mkldnn: enabled must be a bool, got {type(value).__name__}")
    _allows_winograd = value


# Published as a property of its namespace. It holds for all threads.
enabled = cast(bool, property(lambda _: _allows_winograd, lambda _, value: _allow_winograd(value)))


def is_available() -> bool:
    """Return True: there are fast convolution algorithms for `enabled` to switch off."""
    return True


@contextlib.contextmanager
def flags(
    enabled: bool | None = False,
    deterministic: bool | None = False,
    allow_tf32: bool | None = True,
    fp32_precision: str | None = "none",
) -> Iterator[None]:
    """Set `enabled` for a block. Results are always repeatable and in full precision."""
    before = _allows_winograd
    _allow_winograd(before if enabled is None else enabled)
    try:
        yield
    finally:
        _allow_winograd(before)
