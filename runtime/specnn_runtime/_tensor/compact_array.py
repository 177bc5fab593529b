"""The array of a parameter that `freeze` has stored in 8 or 16 bits."""

import weakref
from types import SimpleNamespace
from typing import Any

import numpy as np

from specnn_runtime._kernels.matrix.compact.storage import WIDTH, CompactMatrix
from specnn_runtime._native.memory import Array
from specnn_runtime._operators.compact import expanded
from specnn_runtime._operators.large.copying import converted
from specnn_runtime._tensor.withheld import LAYOUT, meta_array

# For as long as anything uses them, so that views of one weight share memory.
_expansions: weakref.WeakValueDictionary[tuple[CompactMatrix, Any], Array] = weakref.WeakValueDictionary()


class CompactArray:
    """A read-only view of a matrix, as if that lay row after row in the dtype that the model gave it.

    Products and embeddings read the matrix itself. All other code gets the rounded values, expanded for it.
    """

    def __init__(self, matrix: CompactMatrix, whole: Array, outline: Array) -> None:
        """The arrays have no memory, like a meta tensor's: `whole` is the matrix, and `outline` this view."""
        self.matrix, self._whole, self.outline = matrix, whole, outline
        self._offset: int = outline.ctypes.data - whole.ctypes.data if outline.size else 0
        self.shape, self.dtype, self.ndim = outline.shape, outline.dtype, outline.ndim

    def viewed(self, outline: Array) -> "CompactArray":
        return CompactArray(self.matrix, self._whole, outline)

    def as_matrix(self, is_transposed: bool = False) -> CompactMatrix | None:
        """Return the view, or its transpose, if that is whole rows from the start of a panel."""
        view, whole = self.outline.T if is_transposed else self.outline, self._whole
        if (view.shape[1:], view.strides, view.dtype) != (whole.shape[1:], whole.strides, whole.dtype):
            return None
        if len(view) == len(whole):
            return self.matrix
        panel, rest = divmod(self._offset, WIDTH * whole.strides[0])
        return None if rest or not view.size else self.matrix.filters(panel * WIDTH, len(view))

    def values(self) -> Array:
        key = self.matrix, self._whole.dtype
        if (whole := _expansions.get(key)) is None:
            memory = converted(expanded(self.matrix), self._whole.dtype).view(np.uint8).data.toreadonly()
            whole = _expansions[key] = np.frombuffer(memory, np.uint8)  # the base of every view
        return np.ndarray(self.shape, self.dtype, whole, self._offset, self.outline.strides)

    def pinned(self) -> Array:
        """Return the values at an address that lasts as long as this view."""
        self._pinned = self.values()
        return self._pinned

    @property
    def flags(self) -> Any:
        flags = self.outline.flags
        layout = {"c_contiguous": flags.c_contiguous, "f_contiguous": flags.f_contiguous, "aligned": True}
        return SimpleNamespace(**layout, carray=False, writeable=False)

    def transpose(self, *axes: Any) -> "CompactArray":
        return self.viewed(self.outline.transpose(*axes))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.outline if name in LAYOUT else self.values(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values(), dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.outline.__dlpack_device__()

    def __len__(self) -> int:
        return len(self.outline)

    def __getitem__(self, index: Any) -> Any:
        return self.values()[index]

    def __reduce__(self) -> tuple[Any, ...]:
        layout = self.shape, self.dtype, self._offset, self.outline.strides
        return compact_array, (self.matrix, self._whole.dtype, layout)


def compact_array(matrix: CompactMatrix, dtype: Any, layout: tuple[Any, ...] | None = None) -> Any:
    """Return the array for a matrix, or for the view of it with this shape, dtype, offset and strides.

    Pickles hold this function's name and arguments.
    """
    whole = meta_array(matrix.shape, dtype).outline
    if layout is None:
        return CompactArray(matrix, whole, whole)
    shape, own, offset, strides = layout
    return CompactArray(matrix, whole, np.ndarray(shape, own, whole, offset, strides))
