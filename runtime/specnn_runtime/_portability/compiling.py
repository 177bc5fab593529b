"""`compile` and TorchScript. Code always runs eagerly, so each of these returns what it is given."""

import contextlib
import typing
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

from specnn_runtime._nn.module import Module
from specnn_runtime._tensor.modes import state

_Value = TypeVar("_Value")
Final = typing.Final


def compile(model: Any = None, **options: Any) -> Any:
    """Return the module or function itself, also as `@compile(...)`. `freeze` is what speeds up inference."""
    if model is not None and not callable(model):
        raise TypeError(f"compile: expected a module or a function, got {type(model).__name__}")
    return unchanged if model is None else model


def unchanged(obj: _Value, *args: Any, **kwargs: Any) -> _Value:
    """Return `obj` itself. Nothing is compiled, traced or optimised."""
    return obj


def ignore(function: Any = None, *args: Any, **kwargs: Any) -> Any:
    """Leave a function as it is, as `@mark` or as `@mark(...)`. The mark only concerns a compiler."""
    return unchanged if function is None or isinstance(function, bool) else function


def annotate(the_type: object, the_value: _Value) -> _Value:
    """Return `the_value`."""
    return the_value


def is_scripting() -> bool:
    """Return False: there is no TorchScript and no compiler."""
    return False


def is_tracing() -> bool:
    """Return whether `freeze` is tracing this call. Code can then skip shortcuts that read values."""
    if state.tracer is not None:
        state.tracer.was_noticed = True
    return state.tracer is not None


def reset() -> None:
    """Clear what the compiler has kept, which is nothing."""


@contextlib.contextmanager
def set_stance(stance: str = "default", **options: Any) -> Iterator[None]:
    """Run a block as it is: code is eager in any stance."""
    yield


class ScriptModule(Module):
    """What a scripted module would be an instance of. A subclass is an ordinary module."""


class ScriptFunction:
    """What a scripted function would be an instance of."""


def _no_torchscript(name: str, advice: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        """Raise NotImplementedError: there is no TorchScript."""
        raise NotImplementedError(f"jit.{name}: specnn has no TorchScript; {advice}")

    refuse.__name__ = refuse.__qualname__ = name
    return refuse


save = _no_torchscript("save", "save the model's state_dict() instead")
load = _no_torchscript("load", "specnn.load reads the weights from such a file")


def _assert(condition: object, message: str) -> None:
    """Raise AssertionError unless `condition` is true."""
    if not condition:
        raise AssertionError(message)
