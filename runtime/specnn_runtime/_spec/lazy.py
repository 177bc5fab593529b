"""Modules that take some of their options from their first input."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from specnn_runtime._nn.uninitialized import UninitializedBuffer, UninitializedParameter, is_lazy
from specnn_runtime._spec.module import SpecModule
from specnn_runtime._tensor import Parameter, Tensor, numpy_dtype
from specnn_runtime._tensor import dtype as DType


def _fill(placeholder: Tensor, array: np.ndarray) -> None:
    placeholder.__class__ = Parameter if isinstance(placeholder, Parameter) else Tensor
    placeholder.data = Tensor._wrap(array)


class LazyModule(SpecModule):
    """Comes first among the bases of a lazy class. The first call makes the module a `cls_to_become`."""

    cls_to_become: ClassVar[type[SpecModule]]
    _infer_options: Callable[..., dict[str, Any]]

    def has_uninitialized_params(self) -> bool:
        """Whether the shape of any parameter or buffer is still unknown."""
        return any(map(is_lazy, self._own_tensors().values()))

    def reset_parameters(self) -> None:
        """Give the parameters and buffers their initial values, once they have their shapes."""
        if not self.has_uninitialized_params() and hasattr(self.cls_to_become, "reset_parameters"):
            self.cls_to_become.reset_parameters(self)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Infer the missing options from the inputs of `forward`, and fill in the state."""
        inferred = self._infer_options(*args, **kwargs)
        tensors = self._own_tensors()
        dtype = next((tensor.dtype for tensor in tensors.values() if tensor.dtype.is_floating_point), None)
        # Built apart, so that a failure leaves this module as it was.
        ordinary = object.__new__(self.cls_to_become)
        ordinary.__setstate__(vars(self) | inferred)
        if not self.has_uninitialized_params():  # Loaded values stay, so draw no random numbers.
            vars(ordinary)["reset_parameters"] = lambda: None
        ordinary._build_on("cpu", dtype)
        vars(ordinary).pop("reset_parameters", None)
        for name, tensor in tensors.items():
            if is_lazy(tensor):
                _fill(tensor, getattr(ordinary, name)._array)
        SpecModule.__setstate__(
            self, {key: value for key, value in vars(ordinary).items() if key not in tensors}
        )

    def _first_forward(self, *args: Any, **kwargs: Any) -> Any:
        self.initialize_parameters(*args, **kwargs)
        ordinary = self.cls_to_become
        self.__class__ = ordinary  # type: ignore[assignment]
        return ordinary.forward(self, *args, **kwargs)

    if not TYPE_CHECKING:  # Type checkers see the ordinary class's signature.
        forward = _first_forward

    def _own_tensors(self) -> dict[str, Tensor]:
        members = {**self._parameters, **self._buffers}
        return {name: tensor for name, tensor in members.items() if tensor is not None}

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        destination.update({prefix + name: t for name, t in self._own_state().items() if is_lazy(t)})

    def _planned_write(self, name: str, target: Tensor, value: Any, assign: bool) -> Callable[[], object]:
        if not is_lazy(target) or not isinstance(value, Tensor | np.ndarray):
            return super()._planned_write(name, target, value, assign)
        if is_lazy(value):
            return lambda: None
        loaded = Tensor._wrap(np.empty(value.shape, target._array.dtype))
        write = super()._planned_write(name, loaded, value, assign)

        def write_and_fill() -> None:
            write()
            _fill(target, loaded._array)

        return write if assign else write_and_fill

    def _allocate(self, name: str, shape: Iterable[int], dtype: DType | str | None) -> Tensor:
        kind = dtype if isinstance(dtype, str) else numpy_dtype(dtype)
        if not tuple(shape):  # A scalar's shape depends on nothing.
            return Tensor._wrap(np.zeros((), kind))
        placeholder = Tensor._wrap(np.empty(0, kind))
        placeholder.__class__ = UninitializedBuffer
        return placeholder

    def _new_parameter(self, data: Tensor, trainable: bool) -> Parameter:
        return UninitializedParameter(data, requires_grad=trainable)
