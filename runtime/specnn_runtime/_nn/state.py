"""Collecting a module's state, and loading it back all at once or not at all."""

import warnings
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from specnn_runtime._nn.state_hooks import StateHooks
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.kinds import is_half, is_inexact
from specnn_runtime._tensor import Parameter, Tensor, dtypes, no_grad

_EXTRA_STATE = "_extra_state"
# Many published checkpoints are older than this counter, and torch loads them all the same.
_OPTIONAL_BUFFER = "num_batches_tracked"


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` returns."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if self.missing_keys or self.unexpected_keys:
            return (
                f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"
            )
        return "<All keys matched successfully>"


class StatefulModule(StateHooks):
    """The part of `Module` behind `state_dict` and `load_state_dict`."""

    # Saved with the state, for a `_load_from_state_dict` that converts older layouts.
    _version = 1

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Return parameters and persistent buffers by dotted name. They share memory with the module."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        metadata = getattr(destination, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for _, hook in self._own_hooks("_state_dict_pre_hooks"):
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for key, hook in self._own_hooks("_state_dict_hooks"):
            result = hook(self, destination, prefix, metadata)
            if result is not None and key not in self._state_dict_hooks_in_place:
                destination = result
        return destination

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copy values into parameters and buffers. If anything does not fit, nothing changes.

        Args:
            state_dict: Tensors or arrays by dotted name.
            strict: Refuse missing and unexpected names, instead of only returning them.
            assign: Adopt the given tensors, their memory and dtype included, instead of copying.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a mapping, got {type_name(state_dict)}")
        keys = IncompatibleKeys([], [str(key) for key in state_dict if not isinstance(key, str)])
        with ExitStack() as undo:
            errors: list[str] = []
            writes, post_hooks = self._plan_load(state_dict, assign, keys, errors, undo)
            # A post-hook must see the loaded values, yet may forgive keys, so with one the verdict waits.
            self._refuse_on(keys if strict and (errors or not post_hooks) else None, errors)
            undo.pop_all()
        _perform(writes)
        for hook in post_hooks:
            hook()
        self._refuse_on(keys if strict else None, [])
        return keys

    def get_extra_state(self) -> Any:
        """Override, with `set_extra_state`, to keep something besides tensors in the state dict."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Override to take back what `get_extra_state` returned."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state")

    def _own_state(self) -> dict[str, Tensor]:
        attributes, unsaved = self.__dict__, self._non_persistent_buffers_set
        names = [*self._parameter_names, *(name for name in self._buffer_names if name not in unsaved)]
        return {name: attributes[name] for name in names if attributes[name] is not None}

    def _plan_load(
        self,
        state_dict: Mapping[str, Any],
        assign: bool,
        keys: IncompatibleKeys,
        errors: list[str],
        undo: ExitStack,
    ) -> tuple[list[Callable[[], object]], list[Callable[[], object]]]:
        """Check every module's entries, and return the writes and the post-hooks that are left to run."""
        writes: list[Callable[[], object]] = []
        post_hooks: list[Callable[[], object]] = []
        saved_metadata = getattr(state_dict, "_metadata", None) or {}
        pending = [(self, {key: value for key, value in state_dict.items() if isinstance(key, str)}, "")]
        while pending:
            module, entries, prefix = pending.pop()
            metadata = {**saved_metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            if module.__class__._load_from_state_dict is StatefulModule._load_from_state_dict:
                metadata["writes"] = writes
            else:  # An override may go on to use the loaded values, so its writes cannot wait.
                for name, tensor in module._own_state().items():
                    undo.callback(module._restore, name, tensor, tensor.detach().clone())
            module._load_from_state_dict(entries, prefix, metadata, True, *keys, errors)
            by_child: dict[str, dict[str, Any]] = {}
            for key, value in entries.items():
                by_child.setdefault(key[len(prefix) :].partition(".")[0], {})[key] = value
            for name, child in reversed(module._modules.items()):
                if child is not None:
                    pending.append((child, by_child.get(name, {}), f"{prefix}{name}."))
            hooks = module._own_hooks("_load_state_dict_post_hooks")
            post_hooks[:0] = [partial(hook, module, keys) for _, hook in hooks]
        return writes, post_hooks

    def _restore(self, name: str, tensor: Tensor, values: Tensor) -> None:
        if self.__dict__.get(name) is tensor and tensor.shape == values.shape:
            tensor.detach().copy_(values)
        else:
            self.__dict__[name] = tensor

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, tensor in self._own_state().items():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if type(self).get_extra_state is not StatefulModule.get_extra_state:
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own entries, or queue that if `local_metadata` has a list of `writes`."""
        arguments = state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        for key, hook in self._own_hooks("_load_state_dict_pre_hooks"):
            hook(*[self] * (key in self._load_state_dict_pre_hooks_with_module), *arguments)
        writes, assign = (
            local_metadata.get("writes", []),
            local_metadata.get("assign_to_params_buffers", False),
        )
        own: dict[str, Tensor | None] = {**self._own_state()}
        if type(self).set_extra_state is not StatefulModule.set_extra_state:
            own[_EXTRA_STATE] = None
        for name, target in own.items():
            key = prefix + name
            if key not in state_dict:
                if strict and name != _OPTIONAL_BUFFER:
                    missing_keys.append(key)
            elif target is None:
                # This is the user's code, so it may fail: let it go before any tensor is written.
                writes.insert(0, partial(self.set_extra_state, state_dict[key]))
            else:
                try:
                    writes.append(self._planned_write(name, target, state_dict[key], assign))
                except ValueError as error:
                    error_msgs.append(f"{key}: {error}")
        if strict:
            for key in state_dict:
                name, dot, _ = key.removeprefix(prefix).partition(".")
                known = self._modules.get(name) is not None if dot else name in own
                if key.startswith(prefix) and not known:
                    unexpected_keys.append(key)
        if "writes" not in local_metadata:
            _perform(writes)

    def _planned_write(self, name: str, target: Tensor, value: Any, assign: bool) -> Callable[[], object]:
        """Return a write that cannot fail, or raise ValueError with the reason."""
        if isinstance(value, np.ndarray) and value.dtype.name in dtypes.BY_NAME:
            value = Tensor._wrap(value.astype(_storage_dtype(value.dtype), copy=False))
        if not isinstance(value, Tensor):
            raise ValueError(f"expected a Tensor or an array of numbers, got {type_name(value)}")
        if value._array.shape == (1,) and not target._array.shape:
            value = value.detach().reshape(())
        if value._array.shape != target._array.shape:
            raise ValueError(
                f"size mismatch: the model has shape {target._array.shape}, "
                f"the checkpoint has {value._array.shape}"
            )
        if not assign:
            if value.is_meta and not target.is_meta:
                raise ValueError("the checkpoint's tensor is on the meta device, and has no data")
            if target.is_meta and not value.is_meta:
                message = (
                    f"load_state_dict: copying to the meta tensor {name!r} does nothing; pass assign=True"
                )
                warnings.warn(message, stacklevel=2)
            if not target._array.flags.writeable:
                raise ValueError("the model's tensor is read-only; load with assign=True")
            return partial(target.copy_, value)
        if name in self._parameter_names:
            if target.requires_grad and not is_inexact(value._array.dtype):
                raise ValueError(f"a trained parameter needs floating-point values, got {value.dtype}")
            if not isinstance(value, Parameter) or value.requires_grad != target.requires_grad:
                value = Parameter(value.detach(), requires_grad=target.requires_grad)
        return partial(setattr, self, name, value)

    def _refuse_on(self, keys: IncompatibleKeys | None, errors: list[str]) -> None:
        named = zip(("Missing", "Unexpected"), keys or ([], []), strict=True)
        reasons = [f"{kind} key(s): {', '.join(map(repr, names))}" for kind, names in named if names]
        if reasons or errors:
            heading = f"{type(self).__name__}.load_state_dict: the state does not fit the model:"
            raise RuntimeError("\n\t".join([heading, *reasons, *errors]))


def _perform(writes: list[Callable[[], object]]) -> None:
    with no_grad():
        for write in writes:
            write()


def _storage_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.float32) if is_half(dtype) else dtype.newbyteorder("=")
