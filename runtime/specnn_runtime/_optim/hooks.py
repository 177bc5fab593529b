"""Functions that run around an optimiser's step, or around saving and loading its state."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from specnn_runtime._nn.handles import RemovableHandle, add_hook


class OptimizerHooks:
    """The part of `Optimizer` that registers and runs hooks."""

    def register_step_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(optimizer, args, kwargs)` before each step. It may return new `(args, kwargs)`."""
        return self._add_step_hook("step_pre", hook)

    def register_step_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(optimizer, args, kwargs)` after each step."""
        return self._add_step_hook("step_post", hook)

    def register_state_dict_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(optimizer)` before its state is collected."""
        return self._add_hook("state_dict_pre", hook, prepend)

    def register_state_dict_post_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(optimizer, state_dict)` after its state is collected. It may return a replacement."""
        return self._add_hook("state_dict_post", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(optimizer, state_dict)` before loading. It may return a replacement."""
        return self._add_hook("load_state_dict_pre", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(optimizer)` after loading."""
        return self._add_hook("load_state_dict_post", hook, prepend)

    def _add_hook(self, event: str, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        return add_hook(
            vars(self).setdefault(f"_optimizer_{event}_hooks", OrderedDict()), hook, prepend=prepend
        )

    def _add_step_hook(self, event: str, hook: Callable[..., Any]) -> RemovableHandle:
        # Subclasses define `step`, so the hooks go around it on the instance.
        if "_bare_step" not in vars(self):
            vars(self).update(_bare_step=vars(self).get("step"), step=self._step_with_hooks)
        return self._add_hook(event, hook)

    def _hooks_for(self, event: str) -> list[Callable[..., Any]]:
        return list(vars(self).get(f"_optimizer_{event}_hooks", {}).values())

    def _through_hooks(self, event: str, *state: Any) -> Any:
        for hook in self._hooks_for(event):
            result = hook(self, *state)
            state = (result,) if state and result is not None else state
        return state[0] if state else None

    def _step_with_hooks(self: Any, *args: Any, **kwargs: Any) -> Any:
        args = (self, *args)
        for hook in self._hooks_for("step_pre"):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        loss = self._bare_step(*args[1:], **kwargs) if self._bare_step else type(self).step(*args, **kwargs)
        for hook in self._hooks_for("step_post"):
            hook(self, args, kwargs)
        return loss
