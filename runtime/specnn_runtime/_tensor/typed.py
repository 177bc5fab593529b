"""The older way to name a dtype: `FloatTensor([1, 2])`, `isinstance(x, LongTensor)`."""

from typing import Any

from specnn_runtime._tensor import dtypes
from specnn_runtime._tensor.functions.creation import from_sizes_or_data
from specnn_runtime._tensor.tensor import Tensor


class _OfOneDtype(type):
    dtype: dtypes.dtype

    def __call__(cls, *arguments: Any) -> Tensor:
        return from_sizes_or_data(arguments, cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is cls.dtype


def _typed(dtype: dtypes.dtype) -> type[Tensor]:
    namespace = {"dtype": dtype, "__doc__": f"Makes and recognises tensors of {dtype}."}
    return _OfOneDtype(dtypes.TENSOR_TYPES[dtype], (), namespace)  # type: ignore[return-value]


FloatTensor = _typed(dtypes.float32)
DoubleTensor = _typed(dtypes.float64)
HalfTensor = _typed(dtypes.float16)
BFloat16Tensor = _typed(dtypes.bfloat16)
LongTensor = _typed(dtypes.int64)
IntTensor = _typed(dtypes.int32)
ShortTensor = _typed(dtypes.int16)
CharTensor = _typed(dtypes.int8)
ByteTensor = _typed(dtypes.uint8)
BoolTensor = _typed(dtypes.bool)
