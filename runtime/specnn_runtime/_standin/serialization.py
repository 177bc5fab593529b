"""`torch.load`."""

from typing import Any

from specnn_runtime._checkpoint import files


def load(
    f: Any, map_location: Any = None, *, weights_only: bool | None = None, mmap: bool | None = None
) -> Any:
    """Read a checkpoint, and keep its dtypes."""
    return files.load(f, map_location, widen=False)
