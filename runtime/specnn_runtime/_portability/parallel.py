"""`DataParallel`, which has no GPUs to spread a batch over."""

from typing import Any

from specnn_runtime._nn.module import Module


class DataParallel(Module):
    """Calls `module`, as in torch without a GPU. `DistributedDataParallel` trains in several processes."""

    def __init__(
        self, module: Module, device_ids: Any = None, output_device: Any = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
