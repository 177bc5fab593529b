"""SciPy, which only some functions need."""

import importlib
from typing import Any


def scipy_module(name: str, function: str) -> Any:
    """Return `scipy.<name>`, or raise an error that says how to get what `function` needs."""
    try:
        return importlib.import_module(f"scipy.{name}")
    except ImportError as error:
        raise ImportError(f"{function} needs SciPy: pip install 'specnn[scipy]'") from error
