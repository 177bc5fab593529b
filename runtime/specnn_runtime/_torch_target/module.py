"""The base of the generated `torch.nn.Module` classes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch

from specnn_runtime._tensor import Tensor, default_generator, dtype_of
from specnn_runtime._torch_target.custom_ops import TorchOperator
from specnn_runtime._torch_target.passes import BARE_MODULE, encode_settings

_DTYPES = {torch.float32: dtype_of(np.dtype("float32")), torch.float64: dtype_of(np.dtype("float64"))}


class TorchModule(torch.nn.Module):
    """Takes its options, checks and initial state from specnn's class of the same spec."""

    _operator: ClassVar[TorchOperator]

    def __init__(self, /, **arguments: Any) -> None:
        super().__init__()
        if "dtype" in arguments:
            dtype = arguments["dtype"] or torch.get_default_dtype()
            if dtype not in _DTYPES:
                raise TypeError(f"{type(self).__name__}: dtype must be float32 or float64, got {dtype}")
            arguments["dtype"] = _DTYPES[dtype]
        with self._seeded_by_torch():
            original = self._operator.passes.original(**{k: _translated(v) for k, v in arguments.items()})
        saved = original.state_dict()
        for name, value in original._parameters.items():
            parameter = None if value is None else torch.nn.Parameter(_copied(value), value.requires_grad)
            self.register_parameter(name, parameter)
        for name, value in original._buffers.items():
            self.register_buffer(name, None if value is None else _copied(value), persistent=name in saved)
        hidden = {*BARE_MODULE, *self._operator.state} - {"training"}
        self._configure({name: value for name, value in vars(original).items() if name not in hidden})

    def custom_op_call(self, *inputs: Any) -> tuple[Any, tuple[Any, ...]]:
        """Return the custom op and its arguments for a call on `inputs`, as `opcheck` takes them."""
        state = [getattr(self, name) for name in self._operator.state]
        return self._operator.overload, (*inputs, *state, self._settings)

    def _run(self, *inputs: Any) -> Any:
        outputs = self._operator(*self.custom_op_call(*inputs)[1])
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def __setattr__(self, name: str, value: Any) -> None:
        names = vars(self).get("_setting_names", ())
        if name in names:
            self._configure({key: getattr(self, key) for key in names} | {name: value})
        else:
            super().__setattr__(name, value)

    def _configure(self, values: dict[str, Any]) -> None:
        owner = type(self).__name__
        for name in self._operator.in_place:
            if values.get(name):
                raise ValueError(
                    f"{owner}: the torch target never overwrites its input, so {name} must be False"
                )
        try:
            settings = encode_settings(values)
        except TypeError:
            raise TypeError(f"{owner}: expected numbers, text or sequences of them, got {values}") from None
        self.__dict__.update(values, _setting_names=tuple(values), _settings=settings)

    def _reset_parameters(self) -> None:
        own = [getattr(self, name) for name in self._operator.state]
        state = [_translated(tensor) for tensor in own]
        with self._seeded_by_torch():
            self._operator.passes.module(self._settings, state).reset_parameters()
        with torch.no_grad():
            for tensor, fresh in zip(own, state, strict=True):
                if tensor is not None:
                    tensor.copy_(_copied(fresh))

    def extra_repr(self) -> str:
        state = [getattr(self, name) for name in self._operator.state]
        return self._operator.passes.module(self._settings, state).extra_repr()

    @contextmanager
    def _seeded_by_torch(self) -> Iterator[None]:
        """Let `torch.manual_seed` decide the initial values, and leave specnn's own stream as it was."""
        before = default_generator.get_state()
        if self._operator.state:
            default_generator.manual_seed(int(torch.randint(2**62, (), device="cpu")))
        try:
            yield
        finally:
            default_generator.set_state(before)


def _translated(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return Tensor._wrap(value.numpy(force=True).copy())
    return str(value) if isinstance(value, torch.device) else value


def _copied(tensor: Tensor) -> torch.Tensor:
    # In torch's own memory, which it can resize and share between processes.
    return torch.from_numpy(tensor._array).clone()
