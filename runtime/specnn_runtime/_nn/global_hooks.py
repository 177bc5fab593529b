"""Hooks on every module, for debuggers and profilers. They run before a module's own."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from specnn_runtime._nn.handles import HookTable, RemovableHandle, add_hook

_global_forward_pre_hooks: HookTable = OrderedDict()
_global_forward_hooks: HookTable = OrderedDict()
_global_forward_hooks_with_kwargs: HookTable = OrderedDict()
_global_forward_hooks_always_called: HookTable = OrderedDict()
_global_backward_pre_hooks: HookTable = OrderedDict()
_global_backward_hooks: HookTable = OrderedDict()
REGISTRATION_HOOKS: dict[str, HookTable] = {
    kind: OrderedDict() for kind in ("parameter", "buffer", "submodule")
}


class MaybeHooked:
    """Holds the one flag that a module's call tests."""

    # Set on a module once it has a table of call hooks, and here once there has been a global one.
    _hooked = False


def _add_call_hook(
    table: HookTable, hook: Callable[..., Any], *flags: tuple[HookTable, bool]
) -> RemovableHandle:
    MaybeHooked._hooked = True
    return add_hook(table, hook, *flags)


def register_module_forward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_forward_pre_hook`, for every module."""
    return _add_call_hook(_global_forward_pre_hooks, hook)


def register_module_forward_hook(
    hook: Callable[..., Any], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook`, for every module."""
    return _add_call_hook(
        _global_forward_hooks,
        hook,
        (_global_forward_hooks_with_kwargs, with_kwargs),
        (_global_forward_hooks_always_called, always_call),
    )


def register_module_full_backward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook`, for every module."""
    return _add_call_hook(_global_backward_pre_hooks, hook)


def register_module_full_backward_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_hook`, for every module."""
    return _add_call_hook(_global_backward_hooks, hook)


def register_module_parameter_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Run `hook(module, name, parameter)` whenever a parameter is added. It may return a replacement."""
    return add_hook(REGISTRATION_HOOKS["parameter"], hook)


def register_module_buffer_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Run `hook(module, name, buffer)` whenever a buffer is added. It may return a replacement."""
    return add_hook(REGISTRATION_HOOKS["buffer"], hook)


def register_module_module_registration_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """Run `hook(module, name, child)` whenever a submodule is added. It may return a replacement."""
    return add_hook(REGISTRATION_HOOKS["submodule"], hook)
