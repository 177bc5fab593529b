"""Functions that run around saving and loading a module's state."""

from collections.abc import Callable
from typing import Any

from specnn_runtime._nn.handles import RemovableHandle, add_hook
from specnn_runtime._nn.hooks import HookedModule, TableOfHooks


class StateHooks(HookedModule):
    """The part of `Module` that registers them. The private forms are torch's older ones."""

    _state_dict_pre_hooks = TableOfHooks()
    _state_dict_hooks = TableOfHooks()
    _state_dict_hooks_in_place = TableOfHooks()
    _load_state_dict_pre_hooks = TableOfHooks()
    _load_state_dict_pre_hooks_with_module = TableOfHooks()
    _load_state_dict_post_hooks = TableOfHooks()

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, prefix, keep_vars)` before this module's state is collected."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, state_dict, prefix, local_metadata)` after its state is collected."""
        return add_hook(self._state_dict_hooks, hook, (self._state_dict_hooks_in_place, True))

    def _register_state_dict_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """The same, but what the hook returns, unless None, replaces the state dict."""
        return add_hook(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, ...)` before loading, with the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        """The same, but the hook gets the module only on request."""
        flag = self._load_state_dict_pre_hooks_with_module, with_module
        return add_hook(self._load_state_dict_pre_hooks, hook, flag)

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, incompatible_keys)` after loading. It may edit the two lists."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def _own_hooks(self, table: str) -> list[tuple[Any, Callable[..., Any]]]:
        """A snapshot of a table, since a hook may remove itself. It makes no table."""
        return list(self.__dict__.get(table, {}).items())
