"""A specnn module's options, state and submodules, held the way torch holds them."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.uninitialized import is_lazy
from specnn_runtime._tensor import Tensor
from specnn_runtime._torch_target.settings import BARE_MODULE, Rebuilt, encode_settings, layout_of


class Mirror(torch.nn.Module):
    """Keeps `_settings`, its line of the op's text, in step with its attributes."""

    _settings: str
    _layout: dict[str, Any]

    def _mirror(self, original: Module, twins: dict[int, Any], layout: dict[str, Any] | None) -> None:
        """Copy `original`'s members. `twins` holds the copies made so far, so that ties are kept."""
        for name, value in original._parameters.items():
            self.register_parameter(name, _twin(value, twins, as_parameter=True))
        for name, value in original._buffers.items():
            persistent = name not in original._non_persistent_buffers_set
            self.register_buffer(name, _twin(value, twins, as_parameter=False), persistent)
        for name, child in original._modules.items():
            if child is not None and id(child) not in twins:
                twins[id(child)] = Submodule(child, twins)
            self.add_module(name, twins.get(id(child)))
        # A module that is kept but not registered was only a model for the submodules.
        members = {key for key, value in vars(original).items() if isinstance(value, Module)}
        members.update(original._parameters, original._buffers, original._modules)
        values = {key: value for key, value in vars(original).items() if key not in BARE_MODULE | members}
        self._configure(values if layout is None else values | {"_layout": layout})

    def __setattr__(self, name: str, value: Any) -> None:
        names = vars(self).get("_setting_names", ())
        if name in names:
            self._configure({key: getattr(self, key) for key in names} | {name: value})
        else:
            super().__setattr__(name, value)

    def _configure(self, values: dict[str, Any]) -> None:
        try:
            settings = encode_settings(values)
        except TypeError as error:
            raise TypeError(
                f"{self._get_name()}: expected numbers, text, named functions or sequences of them: {error}"
            ) from None
        self.__dict__.update(values, _setting_names=tuple(values), _settings=settings)

    def _tree(self) -> list["Mirror"]:
        """This module and its descendants, parents first."""
        tree: list[Mirror] = [self]
        for name in self._layout["children"]:
            child = self._modules[name]
            if not isinstance(child, Submodule):
                raise TypeError(
                    f"{self._get_name()}: {name} runs inside a custom op, so it cannot be replaced"
                )
            tree += child._tree()
        return tree

    def _held(self, kinds: Sequence[str] = ("parameters", "buffers")) -> list[torch.Tensor]:
        return [getattr(self, name) for kind in kinds for name in self._layout[kind]]


class Submodule(Mirror):
    """A part of a generated module. It holds state and options, and runs only inside its parent's op."""

    def __init__(self, original: Module, twins: dict[int, Any]) -> None:
        super().__init__()
        self._class_name = type(original).__name__
        self._mirror(original, twins, layout_of(original))

    def __getitem__(self, key: int | str) -> Any:
        return self._modules[key] if isinstance(key, str) else list(self._modules.values())[key]

    def _get_name(self) -> str:
        return self._class_name

    def extra_repr(self) -> str:
        settings, held = described(self)
        return Rebuilt(self._layout["class"], settings, {}, held).root.extra_repr()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise RuntimeError(
            f"{self._get_name()}: it runs inside its parent's custom op, so it takes no calls or hooks"
        )

    forward = register_forward_hook = register_forward_pre_hook = _refuse
    register_backward_hook = register_full_backward_hook = register_full_backward_pre_hook = _refuse


def described(module: Mirror) -> tuple[str, list[torch.Tensor]]:
    """What `Rebuilt` takes to stand for `module`."""
    tree = module._tree()
    held = [tensor for part in tree for tensor in part._held()]
    return "\n".join([part._settings for part in tree]), held


def copied(tensor: Tensor) -> torch.Tensor:
    # In torch's own memory, which it can resize and share between processes.
    return torch.from_numpy(tensor._array).clone()


def _twin(tensor: Tensor | None, twins: dict[int, Any], *, as_parameter: bool) -> Any:
    if is_lazy(tensor):
        raise TypeError("the torch target cannot hold a lazy submodule; give it its sizes")
    if tensor is not None and id(tensor) not in twins:
        twin = copied(tensor)
        twins[id(tensor)] = torch.nn.Parameter(twin, tensor.requires_grad) if as_parameter else twin
    return twins.get(id(tensor))
