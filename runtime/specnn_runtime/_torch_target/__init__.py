"""Generated modules as `torch.nn.Module`s. Nothing else in the runtime imports torch, or this package."""

from specnn_runtime._torch_target.custom_ops import TorchOperator
from specnn_runtime._torch_target.module import TorchModule

__all__ = ["TorchModule", "TorchOperator"]
