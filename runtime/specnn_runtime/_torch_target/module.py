"""The base of the generated `torch.nn.Module` classes."""

from contextlib import AbstractContextManager
from typing import Any, ClassVar

import numpy as np
import torch

from specnn_runtime._tensor import Tensor, dtype_of
from specnn_runtime._torch_target.custom_ops import TorchOperator
from specnn_runtime._torch_target.parts import Mirror, copied, described
from specnn_runtime._torch_target.passes import seeded
from specnn_runtime._torch_target.settings import layout_of

_DTYPES = {torch.float32: dtype_of(np.dtype("float32")), torch.float64: dtype_of(np.dtype("float64"))}


class TorchModule(Mirror):
    """Takes its options, checks and initial state from specnn's class of the same spec."""

    _operator: ClassVar[TorchOperator]

    def __init__(self, /, **arguments: Any) -> None:
        super().__init__()
        if "dtype" in arguments:
            dtype = arguments["dtype"] or torch.get_default_dtype()
            if dtype not in _DTYPES:
                raise TypeError(f"{type(self).__name__}: dtype must be float32 or float64, got {dtype}")
            arguments["dtype"] = _DTYPES[dtype]
        operator = self._operator
        with self._seeded_by_torch():
            original = operator.passes.original(**{k: _translated(v) for k, v in arguments.items()})
        self._mirror(original, {}, layout_of(original) if operator.composed else None)

    def custom_op_call(self, *inputs: Any) -> tuple[Any, tuple[Any, ...]]:
        """Return the custom op and its arguments for a call on `inputs`, as `opcheck` takes them."""
        if not self._operator.composed:
            state = [getattr(self, name) for name in self._operator.state]
            return self._operator.overload, (*inputs, *state, self._settings)
        tree, held = self._tree(), []
        for part in tree:
            # Backward needs the buffers as they were, and `_run` is about to update them.
            buffers = [buffer.clone() if part.training else buffer for buffer in part._held(["buffers"])]
            held += part._held(["parameters"]) + buffers
        # Under torch.func a draw would be refused even if the pass used none of it.
        may_draw = any(part.training for part in tree) and not torch._C._are_functorch_transforms_active()
        seed = torch.randint(2**62, (), device="cpu") if may_draw else None
        settings = "\n".join([part._settings for part in tree])
        return self._operator.overload, (*inputs, held, seed, settings)

    def _run(self, *inputs: Any) -> Any:
        outputs = self._operator(*self.custom_op_call(*inputs)[1])
        tree = self._tree() if self._operator.composed else []
        buffers = [buffer for part in tree if part.training for buffer in part._held(["buffers"])]
        for place, buffer in enumerate(buffers, -len(buffers)):
            buffer.copy_(outputs[place].detach())
        count = 1 if self._operator.single else len(outputs) - len(buffers)
        return outputs[0] if count == 1 else tuple(outputs[:count])

    def _configure(self, values: dict[str, Any]) -> None:
        for name in self._operator.in_place:
            if values.get(name):
                raise ValueError(
                    f"{self._get_name()}: the torch target never overwrites its input, "
                    f"so {name} must be False"
                )
        super()._configure(values)

    def _described(self) -> tuple[str, list[Any]]:
        """The op's text, and the parameters and buffers in the op's order."""
        if self._operator.composed:
            return described(self)
        return self._settings, [getattr(self, name) for name in self._operator.state]

    def _reset_parameters(self) -> None:
        settings, own = self._described()
        state = [_translated(tensor) for tensor in own]
        with self._seeded_by_torch():
            self._operator.passes.rebuilt(settings, state).root.reset_parameters()
        with torch.no_grad():
            for tensor, fresh in zip(own, state, strict=True):
                if tensor is not None:
                    tensor.copy_(copied(fresh))

    def extra_repr(self) -> str:
        return self._operator.passes.rebuilt(*self._described()).root.extra_repr()

    def _seeded_by_torch(self) -> AbstractContextManager[None]:
        """Let `torch.manual_seed` decide the initial values."""
        has_state = self._operator.state or self._operator.composed
        return seeded(int(torch.randint(2**62, (), device="cpu")) if has_state else None)


def _translated(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return Tensor._wrap(value.numpy(force=True).copy())
    return str(value) if isinstance(value, torch.device) else value
