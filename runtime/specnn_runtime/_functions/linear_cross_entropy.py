"""How `linear_cross_entropy` divides a batch into chunks."""

import re
from dataclasses import dataclass

from specnn_runtime._tensor import Tensor, dtype

_METHOD = re.compile(r"auto|aspect_ratio(?::0*([1-9][0-9]*))?")
_POLICIES = ("auto", "accurate", "balanced", "compact")


@dataclass(frozen=True)
class LinearCrossEntropyOptions:
    """Makes `linear_cross_entropy` hold a few rows' logits at a time, and compute them again in backward.

    Args:
        allow_retain_graph: Backward may always run again, whatever this says.
        batch_chunk_size: The rows in a chunk.
        chunking_method: With "aspect_ratio", a chunk's logits are about as large as the input; with
            "aspect_ratio:k", k times smaller. "auto" is "aspect_ratio" unless `batch_chunk_size` is given.
        acc_policy: Which sums are kept in `acc_dtype`. All of them are.
        acc_dtype: None, or the input's dtype.
    """

    allow_retain_graph: bool = False
    batch_chunk_size: int | None = None
    chunking_method: str | None = "auto"
    acc_policy: str = "auto"
    acc_dtype: dtype | None = None

    def __post_init__(self) -> None:
        size, method, kind = self.batch_chunk_size, self.chunking_method, self.acc_dtype
        for name, valid, expected in (
            (
                "batch_chunk_size",
                size is None or (isinstance(size, int) and size > 0),
                "None or a positive int",
            ),
            (
                "chunking_method",
                method is None or _METHOD.fullmatch(method),
                "None, 'auto' or 'aspect_ratio[:k]'",
            ),
            ("acc_policy", self.acc_policy in _POLICIES, f"one of {_POLICIES}"),
            ("acc_dtype", kind is None or getattr(kind, "is_floating_point", False), "None or a float dtype"),
        ):
            if not valid:
                raise ValueError(
                    f"LinearCrossEntropyOptions: {name} must be {expected}, got {getattr(self, name)!r}"
                )


def chunk_rows(options: LinearCrossEntropyOptions, input: Tensor, classes: int) -> int:
    """Return how many rows of a batch go through at once."""
    name = "linear_cross_entropy"
    if not isinstance(options, LinearCrossEntropyOptions):
        raise TypeError(f"{name}: options must be LinearCrossEntropyOptions or None, got {options!r}")
    if options.acc_dtype not in (None, input.dtype):
        raise NotImplementedError(f"{name}: acc_dtype must be None or {input.dtype}, got {options.acc_dtype}")
    batch, features, classes = (max(size, 1) for size in (*input.shape, classes))
    size, method = options.batch_chunk_size, options.chunking_method
    if method is None or (method == "auto" and size):
        return size or batch
    pieces = -(-classes // features)
    rounded_up: int = 2 ** ((batch - 1) // pieces).bit_length()
    rows = min(max(rounded_up // int(method.partition(":")[2] or 1), 1), batch)
    if size and min(size, batch) != rows:
        raise ValueError(
            f"{name}: chunking_method {method!r} gives {rows} rows, but batch_chunk_size is {size}"
        )
    return rows
