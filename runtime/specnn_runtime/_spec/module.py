"""The base of the modules that are generated from specs."""

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Protocol, TypeVar

import numpy as np

from specnn_runtime._nn.module import Module
from specnn_runtime._spec.options import Options
from specnn_runtime._tensor import DeviceLike, Parameter, Tensor, as_operand, numpy_dtype
from specnn_runtime._tensor import dtype as DType
from specnn_runtime._tensor.placement import CPU, META, usable
from specnn_runtime._tensor.withheld import meta_array

_Inputs = ParamSpec("_Inputs")
_Result = TypeVar("_Result", covariant=True)


class _Forwarding(Protocol[_Inputs, _Result]):
    """Lets a type checker give a call the signature of `forward`, even that of a subclass."""

    def forward(self, *args: _Inputs.args, **kwargs: _Inputs.kwargs) -> _Result: ...


class SpecModule(Module):
    """A module whose options are plain attributes, as in torch, and whose state is built from them."""

    _options_class: ClassVar[type[Options]]

    if TYPE_CHECKING:

        def __call__(
            self: _Forwarding[_Inputs, _Result], *args: _Inputs.args, **kwargs: _Inputs.kwargs
        ) -> _Result: ...

    @property
    def options(self) -> Any:
        """The module's Options. It is live: setting an option on it changes the module.

        As in libtorch it may be called: `m.options()` reads, and `m.options(new)` sets them all.
        """
        # The module's own attribute of this name wins.
        return vars(self)["options"] if "options" in vars(self) else self._options()

    @options.setter
    def options(self, given: Any) -> None:
        if not isinstance(given, Options):
            vars(self)["options"] = given
            return
        self._options()(given)

    @options.deleter
    def options(self) -> None:
        if "options" not in vars(self):
            raise AttributeError(f"{type(self).__name__}: the module's own options cannot be deleted")
        del vars(self)["options"]

    def _options(self) -> Options:
        view = object.__new__(self._options_class)
        view._module = self
        return view

    def _store_options(self, /, **values: Any) -> None:
        vars(self).update(values)

    def _build_state(self, dtype: DType | None) -> None:
        """Check the options, then create and initialise the parameters, buffers and submodules."""

    def _build_on(self, device: DeviceLike | None, dtype: DType | None) -> None:
        with usable(device):
            self._build_state(dtype)
        if dtype is not None:  # A spec need not pass the dtype on to its submodules.
            for child in self.children():
                child.to(dtype)

    def _reset(self) -> None:
        """Rebuild in the current dtype and mode. If the options are refused, the module stays as it was."""
        tensors = (*self.parameters(), *self.buffers())
        dtype = next((tensor.dtype for tensor in tensors if tensor.dtype.is_floating_point), None)
        snapshot = Module()
        snapshot.__setstate__(vars(self))
        before = vars(snapshot)
        try:
            self._drop_groups()
            self._build_on(tensors[0].device if tensors else CPU, dtype)
        except BaseException:
            vars(self).clear()
            Module.__setstate__(self, before)
            raise
        for name, child in self.named_children():
            if child is not before.get(name):
                child.train(self.training)

    def _drop_groups(self) -> None:
        """Remove the repeated parameters, whose number may change with the options."""
        for name in vars(self).pop("_repeated", ()):
            self._parameters.pop(name, None)

    def _allocate(self, name: str, shape: Iterable[int], dtype: DType | str | None) -> Tensor:
        try:
            sizes = tuple(map(operator.index, shape))
        except TypeError:
            raise TypeError(f"{type(self).__name__}: the sizes of {name} must be ints, got {shape}") from None
        allocate = meta_array if usable(None) is META else np.empty
        try:
            return Tensor._wrap(allocate(sizes, dtype if isinstance(dtype, str) else numpy_dtype(dtype)))
        except (ValueError, MemoryError) as error:
            raise RuntimeError(f"{type(self).__name__}: {name} cannot have shape {sizes}: {error}") from None

    def _new_parameter(self, data: Tensor, trainable: bool) -> Parameter:
        return Parameter(data, requires_grad=trainable)

    def _add_parameter(
        self,
        name: str,
        shape: Iterable[int] | None,
        dtype: DType | None,
        *,
        value: Any = None,
        trainable: bool = True,
        repeated: bool = False,
    ) -> None:
        """Register an uninitialised parameter, one that holds `value`, or None if there is no shape."""
        if repeated:
            vars(self)["_repeated"] = (*vars(self).get("_repeated", ()), name)
        if shape is None:
            self.register_parameter(name, None)
            return
        owner = type(self).__name__
        data = self._allocate(name, shape, dtype) if value is None else as_operand(value, f"{owner}: {name}")
        if value is not None and data.shape != tuple(shape):
            raise AssertionError(f"{owner}: {name} must have shape {tuple(shape)}, got {tuple(data.shape)}")
        self.register_parameter(name, self._new_parameter(data, trainable))

    def _add_buffer(
        self, name: str, shape: Iterable[int] | None, dtype: DType | str | None, *, persistent: bool = True
    ) -> None:
        self.register_buffer(name, None if shape is None else self._allocate(name, shape, dtype), persistent)

    def _hold_buffer(self, name: str, value: Any, *, persistent: bool = True) -> None:
        """Register a given tensor, which may be the option of the same name."""
        tensor = None if value is None else as_operand(value, f"{type(self).__name__}: {name}")
        if name not in self._buffers:
            vars(self).pop(name, None)
        self.register_buffer(name, tensor, persistent)

    def _add_child(self, name: str, value: Any) -> None:
        """Register a submodule. None or a plain function becomes an ordinary attribute, as in torch."""
        if isinstance(value, Module):
            setattr(self, name, value)
        else:
            self._modules.pop(name, None)
            vars(self)[name] = value

    def _pretty_fields(self) -> str:
        return ""

    def _pretty_line(self) -> str:
        fields = self._pretty_fields()
        return (
            f"{super()._pretty_line()}({fields})" if fields or not self._modules else super()._pretty_line()
        )
