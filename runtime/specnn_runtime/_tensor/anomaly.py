"""Anomaly detection: backward stops at the first NaN, and its errors say where forward made the step."""

import functools
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

_RUNTIME = str(Path(__file__).parents[1])

# For all threads, as in torch.
enabled = False
checks_nan = True


def is_anomaly_enabled() -> bool:
    """Return whether anomaly detection is on."""
    return enabled


def is_anomaly_check_nan_enabled() -> bool:
    """Return whether anomaly detection, when it is on, looks for NaN."""
    return checks_nan


def callers() -> str:
    """Return the present stack as text, without the runtime's own frames."""
    frames = [frame for frame in traceback.extract_stack() if not frame.filename.startswith(_RUNTIME)]
    return "".join(traceback.format_list(frames))


def _switch(mode: bool, check_nan: bool) -> tuple[bool, bool]:
    global enabled, checks_nan
    before, enabled, checks_nan = (enabled, checks_nan), bool(mode), bool(check_nan)
    return before


class set_detect_anomaly:
    """Switch anomaly detection on or off: at once, or for a block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = _switch(mode, check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(*self._before)


class detect_anomaly:
    """Within a block or a function, raise when a backward step gives NaN, and name its forward call."""

    def __init__(self, check_nan: bool = True) -> None:
        self.check_nan = check_nan
        self._before: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._before.append(_switch(True, self.check_nan))

    def __exit__(self, *exception: object) -> None:
        _switch(*self._before.pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def detecting(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        return detecting
