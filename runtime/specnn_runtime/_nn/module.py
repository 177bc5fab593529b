"""The base class of every layer and model."""

import copy
import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self, TextIO

from specnn_runtime._nn.state import IncompatibleKeys, StatefulModule
from specnn_runtime._nn.tree import walk
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._tensor import DeviceLike, Tensor, no_grad, numpy_dtype
from specnn_runtime._tensor.functions.conversion import parse_to
from specnn_runtime._tensor.functions.creation import empty_like
from specnn_runtime._tensor.placement import usable


def _missing_forward(self: "Module", *args: Any, **kwargs: Any) -> Any:
    """Compute the module's output. Subclasses define this; callers call the module itself."""
    raise NotImplementedError(f"{type(self).__name__} does not define forward")


def nested_text(heading: str, lines: Iterable[str]) -> str:
    """Return `heading(`, then the lines indented by two spaces, then `)`."""
    body = "\n".join(lines).replace("\n", "\n  ")
    return f"{heading}(\n  {body}\n)"


class Module(StatefulModule):
    """The base class of every layer and model.

    Assign parameters and submodules as attributes in `__init__`, after `super().__init__()`, and
    define `forward`. The API is torch's, with libtorch's `name`, `pretty_print`, `reset`, `clone`,
    `save`, `load` and a few more; an attribute of your own with one of those names wins.
    """

    __module__ = "specnn.nn"
    _libtorch_name: ClassVar[str] = "torch::nn::Module"
    _yielding_names = frozenset(
        {"name", "options", "reset", "load", "save", "clone", "cast", "as_module", "pretty_print"}
        | {"is_training", "is_serializable", "named_apply", "unregister_module", "replace_module"}
    )

    # Declared as an attribute so that type checkers let subclasses choose their own signature.
    forward: Callable[..., Any] = _missing_forward
    training: bool

    def __init__(self) -> None:
        super().__init__()
        self.__dict__["training"] = True

    def train(self, mode: bool = True) -> Self:
        """Put this module and its descendants in training mode, or with False in eval mode."""
        if not isinstance(mode, bool):
            raise ValueError(f"{type(self).__name__}.train: mode must be a bool, got {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """The same as `train(False)`."""
        return self.train(False)

    def is_training(self) -> bool:
        """Return the `training` attribute."""
        return self.training

    def is_serializable(self) -> bool:
        """Return True: every module's state can be saved."""
        return True

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze, with False, or unfreeze every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop every parameter's gradient, or fill it with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def apply(self, fn: Callable[..., object], name_prefix: str | None = None) -> Self:
        """Call `fn(module)` on every descendant and on this module, children first.

        With libtorch's `name_prefix`, this is `named_apply`.
        """
        if name_prefix is not None:
            return self.named_apply(fn, name_prefix)
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def named_apply(self, fn: Callable[[str, "Module"], object], prefix: str = "") -> Self:
        """Call `fn(dotted_name, module)` on this module and every descendant, parents first."""
        for path, module in walk(self, prefix, set()):
            fn(path, module)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move parameters, gradients and buffers in place, and convert the floats, as `Tensor.to` would."""
        if "copy" in kwargs:
            raise RuntimeError(f"{type(self).__name__}.to: converts in place, so it takes no 'copy'")
        device, dtype, _, _ = parse_to(*args, **kwargs)
        device = device and usable(device)
        if dtype is not None and not is_inexact(numpy_dtype(dtype)):
            raise TypeError(
                f"{type(self).__name__}.to: expected a floating-point or complex dtype, got {dtype}"
            )
        return self._apply(
            lambda tensor: tensor.to(device, dtype if is_inexact(tensor._array.dtype) else None)
        )

    def to_empty(self, *, device: DeviceLike, recurse: bool = True) -> Self:
        """Move parameters and buffers to `device` without their values, which are left uninitialised."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse)

    def share_memory(self) -> Self:
        """Move parameters and buffers to memory that child processes share."""
        return self._apply(lambda tensor: tensor.share_memory_())

    def type(self, dst_type: Any) -> Self:
        """Convert every parameter and buffer, the integer ones too, to a dtype."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Convert floating-point parameters and buffers to float32."""
        return self._apply(lambda tensor: tensor.float() if tensor.is_floating_point() else tensor)

    def double(self) -> Self:
        """Convert floating-point parameters and buffers to float64."""
        return self._apply(lambda tensor: tensor.double() if tensor.is_floating_point() else tensor)

    def half(self) -> Self:
        """Convert floating-point parameters and buffers to float16."""
        return self._apply(lambda tensor: tensor.half() if tensor.is_floating_point() else tensor)

    def bfloat16(self) -> Self:
        """Convert floating-point parameters and buffers to bfloat16."""
        return self._apply(lambda tensor: tensor.bfloat16() if tensor.is_floating_point() else tensor)

    def cpu(self) -> Self:
        """Return this module, which is on the CPU unless it has no values to put there."""
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        """Refuse: the only device is the CPU."""
        return self.to("cuda")

    def reset(self) -> None:
        """Rebuild parameters, buffers and submodules from the options, if the module has any."""
        self._reset()

    def clone(self, device: Any = None) -> Self:
        """Return a deep copy that keeps ties, frozen flags and mode, but no gradients."""
        twin = copy.deepcopy(self)
        return twin if device is None else twin.to(device=device)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Do nothing: the module stays eager. `specnn.freeze` is what speeds up inference."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state dict to a safetensors file, atomically."""
        from specnn_runtime._checkpoint import save

        save(self.state_dict(), path)

    def load(self, path: str | os.PathLike[str], *, strict: bool = True) -> IncompatibleKeys:
        """Load the state dict from any file that `specnn.load` reads. A failed load changes nothing."""
        from specnn_runtime._checkpoint import load

        return self.load_state_dict(load(path), strict)

    @classmethod
    def cast(cls, module: object) -> Self:
        """Return `module` if it is an instance of this class, and raise TypeError if not."""
        if not isinstance(module, cls):
            raise TypeError(f"{cls.__name__}.cast: expected a {cls.__name__}, got {type(module).__name__}")
        return module

    def as_module(self) -> "Module":
        """Return this module, typed as the base class."""
        return self

    def name(self) -> str:
        """Return libtorch's name for a built-in module, and the class name for any other."""
        return self._qualified_name()

    def pretty_print(self, stream: TextIO | None = None) -> None:
        """Write this module and its children as libtorch does, with no final newline."""
        (sys.stdout if stream is None else stream).write(self._pretty_text())

    def __rlshift__(self, stream: TextIO) -> TextIO:
        """`stream << module` is `pretty_print(stream)`, and gives the stream."""
        if not hasattr(stream, "write"):
            return NotImplemented
        self.pretty_print(stream)
        return stream

    def extra_repr(self) -> str:
        """Override to show a module's settings between the parentheses of its `repr`."""
        return ""

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._repr_children()
        if children or "\n" in extra:
            return nested_text(self._get_name(), [extra, *children] if extra else children)
        return f"{self._get_name()}({extra})"

    def _get_name(self) -> str:
        return type(self).__name__

    def _repr_children(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def _qualified_name(self) -> str:
        return vars(type(self)).get("_libtorch_name", type(self).__name__)

    def _pretty_line(self) -> str:
        name = self._qualified_name()
        return name.removesuffix("Impl") if "::" in name else name

    def _pretty_text(self) -> str:
        lines = [
            f"({name}): {child._pretty_text()}" for name, child in self._modules.items() if child is not None
        ]
        return nested_text(self._pretty_line(), lines) if lines else self._pretty_line()

    def _reset(self) -> None:
        """Rebuild members from the options. A module without options has nothing to rebuild."""

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters stay the same objects, so optimisers and ties survive."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        with no_grad():
            for parameter in self.parameters(recurse=False):
                converted, gradient = fn(parameter), parameter.grad
                if converted is not parameter:
                    parameter.data = converted
                    parameter.grad = None if gradient is None else fn(gradient)
            for name, buffer in self._buffers.items():
                if buffer is not None:
                    self._buffers[name] = fn(buffer)
        return self


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    for parameter in parameters:
        if set_to_none:
            parameter._grad = None
        elif parameter.grad is not None:
            parameter.grad.zero_()
