"""Sparse, quantised and half-precision complex tensors, which specnn lacks, and says so."""

from typing import Any, NoReturn

from specnn_runtime._tensor.tensor import Tensor


def sparse(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise: there are no sparse tensors."""
    raise NotImplementedError("specnn has no sparse tensors; use dense ones, with index_add or embedding_bag")


def quantized(*args: Any, **kwargs: Any) -> NoReturn:
    """Raise: there are no quantised tensors."""
    raise NotImplementedError("specnn has no quantised tensors; use float16 or bfloat16")


def chalf(self: Tensor, **kwargs: Any) -> NoReturn:
    """Raise: there is no complex32."""
    raise NotImplementedError("specnn has no complex32; use cfloat()")


def to_dense(self: Tensor) -> Tensor:
    """Return this tensor: all are dense."""
    return self
