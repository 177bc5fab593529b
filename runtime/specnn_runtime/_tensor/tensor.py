"""The Tensor class: an array, and its place in the recorded graph.

Its methods are the functions that `specs/exports` lists under `tensor`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from specnn_runtime._native.memory import Array
from specnn_runtime._operators.arguments import type_name
from specnn_runtime._operators.kinds import is_inexact
from specnn_runtime._tensor import dtypes, methods, placement
from specnn_runtime._tensor.attributes import UsersAttributes
from specnn_runtime._tensor.compact_array import CompactArray
from specnn_runtime._tensor.graph import Clock, Edge, Node, ViewGeometry
from specnn_runtime._tensor.modes import state
from specnn_runtime._tensor.overriding import overridable
from specnn_runtime._tensor.placement import DeviceLike, Size
from specnn_runtime._tensor.subclassable import Subclassable
from specnn_runtime._tensor.withheld import MetaArray, refuse_meta

_new = object.__new__


def wrap(array: Array) -> Tensor:
    """Return a plain tensor around `array`, which must be in native byte order. Nothing is checked."""
    tensor = _new(Tensor)
    tensor._array = array
    return tensor


def native(array: Array) -> Array:
    """Return a user's array in a form that a tensor can hold, copying only if it is byte-swapped."""
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    dtypes.dtype_of(array.dtype)
    return np.asarray(array)


def as_operand(value: Any, name: str = "input") -> Tensor:
    """Return a tensor as it is, and an ndarray as a tensor on the same memory."""
    if isinstance(value, Tensor):
        return value
    if isinstance(value, np.ndarray):
        return wrap(native(value))
    raise TypeError(f"{name} must be a Tensor or an ndarray, got {type_name(value)}")


class WatchedClock(list[int]):
    """The version of a weight that a frozen model has packed. It counts writes through `data` too."""


class Tensor(methods.Methods, Subclassable):
    """An array that records what is done to it, so that gradients can be computed.

    `Tensor(2, 3)` is uninitialised and `Tensor([1, 2])` holds data, both in the default dtype.
    """

    __module__ = "specnn"
    # Makes array types that know no `__array_ufunc__` leave `array + tensor` to us.
    __array_priority__ = 1000
    _copies_grad = True
    layout = placement.strided
    is_cuda = is_mps = is_xpu = is_xla = is_mkldnn = False
    is_sparse = is_sparse_csr = is_nested = is_quantized = False

    _wrap = staticmethod(wrap)

    # The instance's real dict, which holds what follows beside the attributes that users add.
    _stored: Any = vars(methods.Methods)["__dict__"]

    _array: Array
    # Defaults live on the class, so that making a tensor sets one attribute.
    _requires_grad = False
    _grad: Tensor | None = None
    _node: Node | None = None
    _output = 0
    _shared_clock: Clock | None = None
    _hooks: dict[object, Callable[..., Any]] | None = None
    _accumulation_hooks: dict[object, Callable[..., Any]] | None = None
    # For a view: the tensor that owns the memory, that one's node when we last looked, and whether the
    # view was made while recording was off.
    _base: Tensor | None = None
    _base_node: Node | None = None
    _unrecorded_view = False
    # Whether it stands for a Python number, and so has no say in the precision of a result.
    _wrapped_number = False

    @property  # type: ignore[override]
    def __dict__(self) -> UsersAttributes:
        return UsersAttributes(self._stored, OWN_STATE)

    @__dict__.setter
    def __dict__(self, attributes: Mapping[str, Any]) -> None:
        self.__dict__.replace(attributes)

    def _construct(self, *sizes_or_data: Any, device: DeviceLike = None) -> None:
        source = wrap(np.empty(0, dtypes.numpy_dtype())).new(*sizes_or_data, device=device)
        self._array, self._shared_clock = source._array, source._clock()

    def _clock(self) -> Clock:
        clock = self._shared_clock
        if clock is None:
            clock = self._shared_clock = [0]
        return clock

    def _bump_version(self) -> None:
        """Note a write to the array, so that backward refuses values saved before it."""
        self._clock()[0] += 1

    @property
    def _version(self) -> int:
        return self._clock()[0]

    def _edge(self) -> Edge | None:
        """Return where this tensor's gradient goes, or None if it needs none."""
        base = self._base
        if base is not None and base._node is not self._base_node and not self._unrecorded_view:
            # The base has been written in place, so this view's history now runs through that write.
            origin, backward = base._node, ViewGeometry(self._array, base._array).read_backward()
            self._set_node(Node("view", backward, (base._edge(),), {}))
            self._base_node = origin  # Last, so that another thread never takes the old node for the new.
        if not self._requires_grad:
            return None
        array = self._array
        return self._node or self, self._output, array.shape, array.dtype

    def _set_node(self, node: Node, output: int = 0) -> None:
        old = self._node
        if old is not None and old.retained and self._output in old.retained:
            node.retained = {output: old.retained.pop(self._output)}
        self._node, self._output, self._requires_grad = node, output, True

    def _handed_over(self, how: str) -> Array:
        """Return the array, or what stands in for it, to be kept elsewhere, unless a tracer objects."""
        if state.tracer is not None and type(self._array) is not CompactArray:
            state.tracer.read_out(self, how)
        return self._array

    def _read_out(self, how: str) -> Array:
        """Return the values for use outside dispatch, unless there are none or a tracer objects."""
        array = self._handed_over(how)
        if type(array) is MetaArray:
            refuse_meta(how)
        return array.values() if type(array) is CompactArray else array

    @property
    def requires_grad(self) -> bool:
        """Whether backward computes a gradient for this tensor."""
        return self._requires_grad if self._base is None else self._edge() is not None

    @requires_grad.setter
    def requires_grad(self, requires_grad: bool) -> None:
        if not isinstance(requires_grad, bool):
            raise TypeError(f"requires_grad must be a bool, got {type_name(requires_grad)}")
        if self.grad_fn is not None:
            if not requires_grad:
                raise RuntimeError("requires_grad can be switched off only on a leaf; use detach()")
            return
        if requires_grad:
            if not is_inexact(self._array.dtype):
                raise RuntimeError(f"requires_grad: expected a floating-point tensor, got {self.dtype}")
            self._base = None
        self._requires_grad = requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Tensor | None:
        """The gradient that backward has accumulated, if any."""
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, Tensor):
                raise TypeError(f"grad: expected a Tensor or None, got {type_name(grad)}")
            if grad is self:
                raise RuntimeError("grad: a tensor cannot be its own gradient")
            if grad._array.shape != self._array.shape or grad._array.dtype != self._array.dtype:
                raise RuntimeError(
                    f"grad: expected {self.dtype} of shape {list(self.shape)}, "
                    f"got {grad.dtype} of shape {list(grad.shape)}"
                )
        self._grad = grad

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    def grad_fn(self) -> Node | None:
        """The recorded operation that made this tensor; None for a leaf."""
        self._edge()
        return self._node

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation made this tensor."""
        return self.grad_fn is None

    @property
    def shape(self) -> Size:
        """The length of each axis."""
        return Size(self._array.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._array.ndim

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        return dtypes.dtype_of(self._array.dtype)

    @property
    def device(self) -> placement.device:
        """The CPU, or the meta device."""
        return placement.META if type(self._array) is MetaArray else placement.CPU

    @property
    def is_meta(self) -> bool:
        """Whether the tensor has only a shape and a dtype, and no values."""
        return type(self._array) is MetaArray

    @property
    def is_cpu(self) -> bool:
        """Whether the tensor has values."""
        return not self.is_meta

    @property
    def nbytes(self) -> int:
        """The number of elements times the size of one."""
        return self._array.nbytes

    @property
    def itemsize(self) -> int:
        """The size of one element in bytes."""
        return self._array.itemsize

    @property
    def data(self) -> Tensor:
        """The same memory, unseen by autograd. Assigning swaps this tensor's memory for another's."""
        alias = self.detach()
        if type(self._shared_clock) is not WatchedClock:
            alias._shared_clock = None
        return alias

    @data.setter
    def data(self, values: Tensor) -> None:
        array = as_operand(values, "data")._array
        if self.requires_grad and not is_inexact(array.dtype):
            raise RuntimeError(f"data: a tensor that requires grad must hold floats, got {values.dtype}")
        if array is not self._array:
            self._handed_over("assigning to data")
            self._array, self._base = array, None

    @property
    def T(self) -> Tensor:
        """A view with the axes in reverse order."""
        return self.permute([*reversed(range(self.ndim))])

    @property
    def mT(self) -> Tensor:
        """A view with the last two axes swapped."""
        if self.ndim < 2:
            raise RuntimeError(f"mT: expected at least 2 axes, got shape {list(self.shape)}")
        return self.transpose(-2, -1)

    @property
    def retains_grad(self) -> bool:
        """Whether `retain_grad` was called on this non-leaf."""
        return self._node is not None and self._output in (self._node.retained or ())

    __hash__ = object.__hash__

    def __pos__(self) -> Tensor:
        return self

    def __reversed__(self) -> Tensor:
        return self.flip(0)


OWN_STATE = frozenset(name for name in (*Tensor.__annotations__, *vars(Tensor)) if name.startswith("_"))
overridable(Tensor.requires_grad_, anywhere=True)
