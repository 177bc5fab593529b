"""Mixed precision on the CPU. `precision` says which operators it changes."""

import contextlib
import threading
import warnings

from specnn_runtime._operators.kinds import NumpyDtype
from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.modes import state

# What autocast runs in when no dtype is named, by device type.
_DEFAULTS = {"cpu": dtypes.bfloat16, "cuda": dtypes.float16}


class _Outer(threading.local):
    """The dtypes to go back to. Kept here so that one context object may be nested and shared by threads."""

    def __init__(self) -> None:
        self.dtypes: list[NumpyDtype | None] = []


_outer = _Outer()


class autocast(contextlib.ContextDecorator):
    """Run this thread's products and convolutions in 16 bits, and its losses in float32.

    For a device other than the CPU it does nothing, as in torch where that device is missing.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type must be a string such as 'cpu', got {device_type!r}")
        self.device, self.fast_dtype = device_type, dtype or get_autocast_dtype(device_type)
        self._enabled = enabled and device_type == "cpu" and self.fast_dtype in (dtypes.bfloat16, dtypes.half)
        if enabled and not self._enabled:
            missing = (
                f"{dtype} is not a 16-bit float"
                if device_type == "cpu"
                else f"there is no {device_type} device"
            )
            warnings.warn(f"autocast: {missing}, so it is disabled", stacklevel=2)

    def __enter__(self) -> None:
        _outer.dtypes.append(state.autocast)
        if self.device == "cpu":
            state.autocast = self.fast_dtype._numpy if self._enabled else None

    def __exit__(self, *exception: object) -> None:
        state.autocast = _outer.dtypes.pop()


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Return whether this thread is inside an enabled `autocast` for that device."""
    return device_type == "cpu" and state.autocast is not None


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """Return the dtype that `autocast` runs in on that device."""
    if device_type == "cpu" and state.autocast is not None:
        return dtypes.dtype_of(state.autocast)
    return _DEFAULTS.get(device_type, dtypes.float16)
