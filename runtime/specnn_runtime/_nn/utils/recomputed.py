"""The older way to derive a weight from other tensors: a hook that recomputes it before each call."""

from dataclasses import dataclass
from typing import Any, ClassVar

from specnn_runtime._nn.module import Module
from specnn_runtime._nn.uninitialized import is_lazy
from specnn_runtime._nn.utils.parametrize import register_tensor
from specnn_runtime._tensor import Parameter, Tensor, no_grad


def parameter_of(module: Module, name: str, caller: str) -> Parameter:
    parameter = module._parameters.get(name)
    if parameter is None and hasattr(module, name):
        raise RuntimeError(f"{caller}: {name!r} is not a parameter of {type(module).__name__}, or no longer")
    if is_lazy(getattr(module, name)):
        raise ValueError(f"{caller}: {name!r} has no shape yet; call the lazy module once first")
    return getattr(module, name)


@dataclass
class Recomputed:
    """Derives the tensor `name` from those whose names add each of the `suffixes`."""

    name: str
    suffixes: ClassVar[tuple[str, ...]]

    def compute(self, module: Module, training: bool) -> Tensor:
        raise NotImplementedError

    def parts(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    def __call__(self, module: Module, args: object) -> None:
        setattr(module, self.name, self.compute(module, module.training))

    def attach(self, module: Module, parts: list[Tensor], first_value: Tensor | None = None) -> Module:
        delattr(module, self.name)
        for suffix, part in zip(self.suffixes, parts, strict=True):
            register_tensor(module, self.name + suffix, part)
        with no_grad():
            setattr(module, self.name, self.compute(module, False) if first_value is None else first_value)
        module.register_forward_pre_hook(self)
        return module

    @classmethod
    def detach(cls, module: Any, name: str, caller: str) -> Module:
        for key, found in module._forward_pre_hooks.items():
            if isinstance(found, cls) and found.name == name:
                with no_grad():
                    weight = Parameter(found.compute(module, False), found.parts(module)[0].requires_grad)
                del module._forward_pre_hooks[key]
                for suffix in cls.suffixes:
                    delattr(module, name + suffix)
                setattr(module, name, weight)
                return module
        raise ValueError(f"{caller}: {name!r} of {type(module).__name__} has no such normalisation")
