"""Functions that run around a module's call, or around saving and loading its state."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from specnn_runtime._nn.gradient_taps import GradientTaps
from specnn_runtime._nn.tree import ModuleTree
from specnn_runtime._tensor import is_grad_enabled


@dataclass(eq=False)
class Hook:
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


class RemovableHandle:
    """What registering a hook returns. `remove()`, or leaving a `with` block, takes the hook off."""

    def __init__(self, hooks: list[Hook], hook: Hook, prepend: bool = False) -> None:
        self._hooks = hooks
        self._hook = hook
        hooks.insert(0 if prepend else len(hooks), hook)

    def remove(self) -> None:
        if self._hook in self._hooks:
            self._hooks.remove(self._hook)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class HookedModule(ModuleTree):
    """The part of `Module` that registers and runs hooks."""

    forward: Callable[..., Any]
    # Hooks by event. None until one is registered, so that a plain call makes a single test.
    _hooks: dict[str, list[Hook]] | None = None

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._hooks is None:
            return self.forward(*args, **kwargs)
        return self._call_with_hooks(args, kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args)` before each call. What it returns, unless None, replaces `args`.

        With `with_kwargs` it is `hook(module, args, kwargs)` and returns None or both.
        """
        return self._add_hook("forward_pre", Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Run `hook(module, args, output)` after each call. What it returns, unless None, is the output.

        With `with_kwargs` it is `hook(module, args, kwargs, output)`. With `always_call` it also runs
        when the call raises.
        """
        return self._add_hook("forward", Hook(hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, grad_output)` before the module's backward. It may return a replacement."""
        return self._add_hook("backward_pre", Hook(hook), prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Run `hook(module, grad_input, grad_output)` after it. It may return a new `grad_input`."""
        return self._add_hook("backward", Hook(hook), prepend)

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, prefix, keep_vars)` before this module's state is collected."""
        return self._add_hook("state_dict_pre", Hook(hook))

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, state_dict, prefix, local_metadata)` after its state is collected."""
        return self._add_hook("state_dict_post", Hook(hook))

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, ...)` before loading, with the arguments of `_load_from_state_dict`."""
        return self._add_hook("load_pre", Hook(hook))

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Run `hook(module, incompatible_keys)` after loading. It may edit the two lists."""
        return self._add_hook("load_post", Hook(hook))

    def _add_hook(self, event: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        if self._hooks is None:
            self._hooks = {}
        return RemovableHandle(self._hooks.setdefault(event, []), hook, prepend)

    def _hooks_for(self, event: str) -> list[Hook]:
        """Return a snapshot, since a hook may remove itself."""
        return list(self._hooks.get(event, ())) if self._hooks else []

    def _run_hooks(self, event: str, *args: Any) -> None:
        for hook in self._hooks_for(event):
            hook.function(self, *args)

    def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        def after(hook: Hook, output: Any) -> Any:
            result = hook.function(self, *((args, kwargs) if hook.with_kwargs else (args,)), output)
            return output if result is None else result

        output, waiting = None, self._hooks_for("forward")
        try:
            for hook in self._hooks_for("forward_pre"):
                args, kwargs = self._before(hook, args, kwargs)
            taps = self._gradient_taps()
            if taps is not None:
                args = taps.around_inputs(args)
            output = self.forward(*args, **kwargs)
            waiting = self._hooks_for("forward")
            while waiting:
                output = after(waiting.pop(0), output)
        except Exception:
            for hook in waiting:
                if hook.always_call:
                    output = after(hook, output)
            raise
        return output if taps is None else taps.around_output(output)

    def _gradient_taps(self) -> GradientTaps | None:
        before, after = (
            [h.function for h in self._hooks_for(event)] for event in ("backward_pre", "backward")
        )
        return GradientTaps(self, before, after) if (before or after) and is_grad_enabled() else None

    def _before(
        self, hook: Hook, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        result = hook.function(self, *((args, kwargs) if hook.with_kwargs else (args,)))
        if result is None:
            return args, kwargs
        if not hook.with_kwargs:
            return result if isinstance(result, tuple) else (result,), kwargs
        if not isinstance(result, tuple) or len(result) != 2:
            raise RuntimeError(
                f"{type(self).__name__}: a forward pre-hook with kwargs must return None or "
                f"(args, kwargs), got {result!r}"
            )
        return result
