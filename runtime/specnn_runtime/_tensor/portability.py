"""What scripts written for torch say about GPUs, loss scaling and TorchScript, and its meaning here.

specnn runs eagerly on the CPU, and gives the same results every time.
"""

import warnings
from typing import Any, TypeVar

_Value = TypeVar("_Value")


class GradScaler:
    """torch's scaler as it is without a GPU: disabled, so that it passes losses and steps through."""

    def __init__(self, device: str = "cuda", *, enabled: bool = True) -> None:
        if enabled and device == "cpu":
            raise TypeError("GradScaler: losses are not scaled; pass enabled=False, and autocast to bfloat16")
        if enabled:
            warnings.warn(f"GradScaler: there is no {device} device, so it is disabled", stacklevel=2)

    def scale(self, outputs: _Value) -> _Value:
        return outputs

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.step(*args, **kwargs)

    def unscale_(self, optimizer: Any) -> None:
        """The gradients were never scaled."""

    def update(self) -> None:
        """The scale stays 1."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A disabled scaler has no state."""


def is_scripting() -> bool:
    """Return False: there is no TorchScript."""
    return False


def ignore(function: Any = False, *, drop: bool = False) -> Any:
    """Leave a function as it is, as `@ignore` or as `@ignore(...)`. The mark only concerns TorchScript."""
    return ignore if isinstance(function, bool) else function


def _assert(condition: object, message: str) -> None:
    """Raise AssertionError unless `condition` is true."""
    if not condition:
        raise AssertionError(message)
