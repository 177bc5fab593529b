"""Functions that run around a module's call. They are kept in torch's tables, which packages read."""

from collections import OrderedDict
from collections.abc import Callable
from functools import cached_property
from typing import Any

from specnn_runtime._nn import global_hooks
from specnn_runtime._nn.gradient_taps import GradientTaps
from specnn_runtime._nn.handles import HookTable, RemovableHandle, add_hook
from specnn_runtime._nn.tree import ModuleTree
from specnn_runtime._tensor import is_grad_enabled


class TableOfHooks:
    """A module's table of hooks by id. It is made on first use, since most modules never have one."""

    def __init__(self, *, around_calls: bool = False) -> None:
        self._around_calls = around_calls

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, module: object, owner: type | None = None) -> HookTable:
        if module is None:
            raise AttributeError("hooks belong to a module, not to its class")
        if self._name not in module.__dict__:
            self.__set__(module, OrderedDict())
        return module.__dict__[self._name]

    def __set__(self, module: object, table: HookTable) -> None:
        module.__dict__[self._name] = table
        if self._around_calls:
            module.__dict__["_hooked"] = True


class HookedModule(ModuleTree, global_hooks.MaybeHooked):
    """The part of `Module` that calls `forward`, and the hooks around it."""

    forward: Callable[..., Any]
    _compiled_call_impl = None

    _forward_pre_hooks = TableOfHooks(around_calls=True)
    _forward_pre_hooks_with_kwargs = TableOfHooks()
    _forward_hooks = TableOfHooks(around_calls=True)
    _forward_hooks_with_kwargs = TableOfHooks()
    _forward_hooks_always_called = TableOfHooks()
    _backward_pre_hooks = TableOfHooks(around_calls=True)
    _backward_hooks = TableOfHooks(around_calls=True)

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls._call_impl is not HookedModule._call_impl:
            cls._hooked = True

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._hooked:
            return self._call_impl(*args, **kwargs)
        return self.forward(*args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, args)` before each call. What it returns, unless None, replaces `args`.

        With `with_kwargs` it is `hook(module, args, kwargs)` and returns None or both.
        """
        flag = self._forward_pre_hooks_with_kwargs, with_kwargs
        return add_hook(self._forward_pre_hooks, hook, flag, prepend=prepend)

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
        flags = (
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        )
        return add_hook(self._forward_hooks, hook, *flags, prepend=prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Run `hook(module, grad_output)` before the module's backward. It may return a replacement."""
        return add_hook(self._backward_pre_hooks, hook, prepend=prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Run `hook(module, grad_input, grad_output)` after it. It may return a new `grad_input`."""
        return add_hook(self._backward_hooks, hook, prepend=prepend)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        def after(hook: Callable[..., Any], with_kwargs: bool, output: Any) -> Any:
            result = hook(self, args, kwargs, output) if with_kwargs else hook(self, args, output)
            return output if result is None else result

        output, waiting = None, None
        try:
            for key, hook in self._call_hooks("_forward_pre_hooks"):
                args, kwargs = self._before(hook, key in self._forward_pre_hooks_with_kwargs, args, kwargs)
            taps = self._gradient_taps()
            if taps is not None:
                args = taps.around_inputs(args)
            output = self.forward(*args, **kwargs)
            waiting = self._hooks_after_forward()
            while waiting:
                hook, with_kwargs, _ = waiting.pop(0)
                output = after(hook, with_kwargs, output)
        except Exception:
            for hook, with_kwargs, always in self._hooks_after_forward() if waiting is None else waiting:
                if always:
                    output = after(hook, with_kwargs, output)
            raise
        return output if taps is None else taps.around_output(output)

    def _call_hooks(self, table: str) -> list[tuple[Any, Any]]:
        """The global entries of a table, then this module's. A snapshot, since a hook may remove itself."""
        return [*getattr(global_hooks, "_global" + table).items(), *self.__dict__.get(table, {}).items()]

    def _hooks_after_forward(self) -> list[tuple[Callable[..., Any], bool, bool]]:
        """Each forward hook, whether it takes the keywords, and whether it runs after an error."""
        if not (hooks := self._call_hooks("_forward_hooks")):
            return []
        with_kwargs = dict(self._call_hooks("_forward_hooks_with_kwargs"))
        always = dict(self._call_hooks("_forward_hooks_always_called"))
        return [(hook, key in with_kwargs, key in always) for key, hook in hooks]

    def _gradient_taps(self) -> GradientTaps | None:
        if not is_grad_enabled():
            return None
        before = [hook for _, hook in self._call_hooks("_backward_pre_hooks")]
        after = [hook for _, hook in self._call_hooks("_backward_hooks")]
        return GradientTaps(self, before, after) if before or after else None

    def _before(
        self, hook: Callable[..., Any], with_kwargs: bool, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        result = hook(self, args, kwargs) if with_kwargs else hook(self, args)
        if result is None:
            return args, kwargs
        if not with_kwargs:
            return result if isinstance(result, tuple) else (result,), kwargs
        if not isinstance(result, tuple) or len(result) != 2:
            raise RuntimeError(
                f"{type(self).__name__}: a forward pre-hook with kwargs must return None or "
                f"(args, kwargs), got {result!r}"
            )
        return result

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for event, hooks in (self.__dict__.pop("_hooks") if _lists_hooks(state) else {}).items():
            for hook in hooks:
                hook.move_into(self, event)


def _lists_hooks(state: dict[str, Any]) -> bool:
    # Version 0.1.0 had no `_non_persistent_buffers_set`. Since then, `_hooks` can only be the user's.
    return bool(state.get("_hooks")) and "_non_persistent_buffers_set" not in state


class Hook:
    """A hook in a pickle of version 0.1.0, whose modules kept lists of these by event. It is its own id."""

    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool

    @cached_property
    def tables(self) -> list[HookTable]:
        """Where the hook has gone, which a handle in the same pickle needs to know."""
        return []

    def move_into(self, module: HookedModule, event: str) -> None:
        renamed = {
            "state_dict_post": "state_dict",
            "load_pre": "load_state_dict_pre",
            "load_post": "load_state_dict_post",
        }
        name = f"_{renamed.get(event, event)}_hooks"
        flags = {
            "_with_kwargs": self.with_kwargs,
            "_always_called": self.always_call,
            "_with_module": event == "load_pre",
            "_in_place": event == "state_dict_post",
        }
        entries = {name: self.function} | {name + flag: True for flag, is_set in flags.items() if is_set}
        for table, entry in entries.items():
            self.tables.append(getattr(module, table))
            self.tables[-1][self] = entry
