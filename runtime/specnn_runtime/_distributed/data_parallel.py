"""A model that every rank trains on its own share of each batch."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np

from specnn_runtime._distributed import buckets
from specnn_runtime._distributed.process_group import job_of
from specnn_runtime._nn.module import Module
from specnn_runtime._tensor import Tensor, require_cpu
from specnn_runtime._tensor.finishing import after_backward
from specnn_runtime._tensor.modes import is_grad_enabled

_NAME = "DistributedDataParallel"
_DEFAULT_BUCKET_MB = 25


class DistributedDataParallel(Module):
    """Wraps a model so that `backward` leaves the mean of all ranks' gradients in its parameters.

    Args:
        module: The model. It becomes the child `module`, so state dict keys start with "module.".
        device_ids: None, or the CPU. So is `output_device`.
        dim: Ignored, since each rank passes its own inputs.
        broadcast_buffers: If False, and `forward_sync_buffers` is not given, buffers are never copied.
        init_sync: Copy rank 0's parameters and buffers to the others now.
        process_group: None or `group.WORLD`.
        bucket_cap_mb: The most MiB of gradients that travel in one message. Default: 25.
        find_unused_parameters: Ignored, as are the others that only tune torch's sending. A parameter
            that some ranks leave unused always counts as zero there, and one that all leave unused keeps a
            gradient of None.
        mixed_precision: Must be None. So must `device_mesh`.
        forward_sync_buffers: Copy rank 0's buffers to the others before the forward pass that follows a step.
            Default: True.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: Any = None,
        param_to_hook_all_reduce: Any = None,
        mixed_precision: Any = None,
        device_mesh: Any = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[int] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(module, Module):
            raise TypeError(f"{_NAME}: module must be a Module, got {type(module).__name__}")
        for device in (*(device_ids or ()), output_device):
            require_cpu(device)
        if bucket_cap_mb is not None and not bucket_cap_mb >= 0:
            raise ValueError(f"{_NAME}: bucket_cap_mb must not be negative, got {bucket_cap_mb}")
        if mixed_precision is not None or device_mesh is not None:
            raise NotImplementedError(f"{_NAME}: mixed_precision and device_mesh must be None")
        job = job_of(_NAME, process_group)
        shares_buffers = forward_sync_buffers is not None or broadcast_buffers is None or broadcast_buffers
        self.module = module
        self.broadcast_buffers = shares_buffers if forward_sync_buffers is None else forward_sync_buffers
        self.bucket_bytes_cap = 2**20 * (_DEFAULT_BUCKET_MB if bucket_cap_mb is None else bucket_cap_mb)
        self.require_backward_grad_sync = True
        self._buffers_may_differ = True
        self._awaited_backwards = 0
        if not self._trained():
            raise RuntimeError(f"{_NAME}: the module has no parameter that requires a gradient")
        state = self._shared(module.named_parameters()) | self._shared(
            module.named_buffers() if shares_buffers else ()
        )
        layout = [f"{name} of {tensor.dtype} {list(tensor.shape)}" for name, tensor in state.items()]
        _require_alike(job.meet(_NAME).allgather(layout))
        if init_sync:
            buckets.broadcast(job, [tensor._array for tensor in state.values()], self.bucket_bytes_cap)

    @property
    def forward_sync_buffers(self) -> bool:
        """The same as `broadcast_buffers`."""
        return self.broadcast_buffers

    @forward_sync_buffers.setter
    def forward_sync_buffers(self, value: bool) -> None:
        self.broadcast_buffers = value

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Call the model. In the first call after a step, every rank must take part if it has buffers."""
        if self.broadcast_buffers and self._buffers_may_differ:
            arrays = [buffer._array for buffer in self._shared(self.module.named_buffers()).values()]
            buckets.broadcast(job_of(_NAME), arrays, self.bucket_bytes_cap)
        self._buffers_may_differ = is_grad_enabled() and self.require_backward_grad_sync
        if is_grad_enabled():
            self._awaited_backwards = self._awaited_backwards + 1 if self.require_backward_grad_sync else 0
            # Set at every call, since parameters may have been unfrozen, replaced or copied.
            hook = partial(_on_gradient, weakref.ref(self))
            for parameter in self._trained():
                parameter._accumulation_hooks = parameter._accumulation_hooks or {}
                parameter._accumulation_hooks[id(self)] = hook
        return self.module(*args, **kwargs)

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Keep the gradients of forward passes made inside on each rank, until the next pass outside."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def _shared(self, named: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
        """As in torch, a model may name the tensors that each rank keeps for itself."""
        ignored = getattr(self.module, "_ddp_params_and_buffers_to_ignore", ())
        return {name: tensor for name, tensor in named if name not in ignored}

    def _trained(self) -> list[Tensor]:
        parameters = self._shared(self.module.named_parameters()).values()
        return [parameter for parameter in parameters if parameter.requires_grad]

    def _average_gradients(self, graph_retained: bool) -> None:
        self._awaited_backwards -= not graph_retained
        job, parameters = job_of(_NAME), self._trained()
        used = np.array([parameter.grad is not None for parameter in parameters])
        job.all_reduce("backward", used, "LOR")
        gradients = []
        for parameter, is_used in zip(parameters, used, strict=True):
            if is_used:
                if parameter._grad is None:
                    parameter._grad = Tensor._wrap(np.zeros(parameter.shape, parameter._array.dtype))
                parameter._grad._bump_version()
                gradients.append(parameter._grad._array)
        if job.size > 1:
            buckets.average(job, gradients, self.bucket_bytes_cap)


def _on_gradient(owner: weakref.ref[DistributedDataParallel], parameter: Tensor) -> None:
    if (model := owner()) is not None and model._awaited_backwards:
        after_backward(model._average_gradients)


def _require_alike(layouts: list[list[str]]) -> None:
    for rank, layout in enumerate(layouts):
        for first, other in zip_longest(layouts[0], layout, fillvalue="nothing"):
            if first != other:
                raise RuntimeError(f"{_NAME}: rank 0 has {first} where rank {rank} has {other}")
