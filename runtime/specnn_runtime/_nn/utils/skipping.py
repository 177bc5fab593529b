"""Building a module without drawing its starting values."""

from typing import Any, TypeVar

from specnn_runtime._nn.module import Module

_Module = TypeVar("_Module", bound=Module)


def skip_init(module_cls: type[_Module], *args: Any, device: Any = "cpu", **kwargs: Any) -> _Module:
    """Return a module whose parameters and buffers are uninitialised. Its class must take `device`."""
    if not issubclass(module_cls, Module):
        raise RuntimeError(f"skip_init: expected a subclass of Module, got {module_cls}")
    build: Any = module_cls
    return build(*args, device="meta", **kwargs).to_empty(device=device)
