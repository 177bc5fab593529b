"""SciPy, which only some functions need."""

from typing import Any

from specnn_runtime._native.locks import import_late


def scipy_module(name: str, function: str) -> Any:
    """Return `scipy.<name>`, or raise an error that says how to get what `function` needs."""
    try:
        return import_late(f"scipy.{name}")
    except ImportError as error:
        raise ImportError(f"{function} needs SciPy: pip install 'specnn[scipy]'") from error
