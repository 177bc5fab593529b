"""Building tensors and plain containers from what a torch pickle describes, and refusing all else."""

from collections import Counter, OrderedDict
from collections.abc import Callable
from typing import Any

import numpy as np

from specnn_runtime._checkpoint.pickles import PERSISTENT, Call, Name
from specnn_runtime._checkpoint.values import (
    CheckpointError,
    as_key,
    decode_elements,
    named_dtype,
    naturals,
    require,
    require_shallow,
)
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import Parameter, Size, Tensor, device, dtype

_STORAGES = {
    f"{prefix}Storage": element
    for prefix, element in {
        "Double": "float64", "Float": "float32", "Half": "float16", "BFloat16": "bfloat16", "Bool": "bool",
        "Long": "int64", "Int": "int32", "Short": "int16", "Char": "int8", "Byte": "uint8",
        "Untyped": "uint8",
    }.items()
}  # fmt: skip
_MAPPINGS = {"builtins.dict": dict, "collections.OrderedDict": OrderedDict, "collections.Counter": Counter}


def storage_element(kind: Name) -> dtype:
    name = kind.dotted.rpartition(".")[2]
    return named_dtype(_STORAGES.get(name, name))


class Builder:
    """Builds one file's values. Tensors that shared a storage there share memory here."""

    def __init__(self, read_storage: Callable[[str], Any], byte_order: str = "<") -> None:
        self._read_storage, self._byte_order = read_storage, byte_order
        self._storages: dict[str, tuple[dtype, Array]] = {}
        # A pickle may mention one value any number of times. Holding the node keeps its id unique.
        self._built: dict[int, tuple[Any, Any]] = {}

    def build(self, node: Any, depth: int = 0) -> Any:
        if isinstance(node, Name):
            if not node.dotted.startswith("torch.") or node.dotted.count(".") > 1:
                raise _refusal(node.dotted)
            return named_dtype(node.dotted.removeprefix("torch."))
        if not isinstance(node, tuple | Call):
            return node
        if id(node) not in self._built:
            require_shallow(depth)
            if isinstance(node, tuple):
                self._built[id(node)] = node, tuple(self.build(item, depth + 1) for item in node)
            else:
                self._built[id(node)] = node, self._call(node, lambda inner: self.build(inner, depth + 1))
        return self._built[id(node)][1]

    def _call(self, call: Call, build: Callable[[Any], Any]) -> Any:
        match call.function, call.arguments:
            case "builtins.list", ():
                return [build(item) for item in call.items]
            case function, arguments if function in _MAPPINGS:
                given = build(arguments[0]) if arguments else {}
                pairs = [*(given.items() if isinstance(given, dict) else given)]
                pairs += [(build(key), build(value)) for key, value in call.pairs()]
                return _MAPPINGS[function]({as_key(key): value for key, value in pairs})
            case "builtins.set", arguments:
                return set(map(as_key, build(arguments[0]) if arguments else map(build, call.items)))
            case "_codecs.encode", (str(text), "latin1"):
                return text.encode("latin1")
            case "builtins.bytes", ():
                return b""
            case "torch.Size", (lengths,):
                return Size(naturals(lengths))
            case "torch.device", _:
                return device("cpu")
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2", (*arguments,):
                return self._tensor(None, *arguments)
            case "torch._utils._rebuild_tensor_v3", (*arguments,):
                return self._tensor(build(arguments.pop(6)), *arguments)
            case "torch._utils._rebuild_parameter", (data, bool(requires_grad), _):
                return Parameter(build(data), requires_grad)
        raise _refusal(call.function, is_module=_is_module(call))

    def _tensor(
        self,
        element: dtype | None,
        reference: Call,
        offset: int,
        shape: tuple[int, ...],
        strides: tuple[int, ...],
        requires_grad: bool = False,
        hooks: Any = None,
        flags: Any = None,
    ) -> Tensor:
        require(flags is None, "it holds a lazily negated or conjugated tensor")
        storage = self._storage(reference, element)
        for numbers in ((offset,), shape, strides):
            naturals(numbers)
        if 0 in shape:
            return Tensor._wrap(np.empty(shape, storage.dtype)).requires_grad_(requires_grad)
        last = offset + sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        require(last < storage.size, f"it is damaged: a tensor reaches element {last} of {storage.size}")
        size = storage.itemsize
        array = np.ndarray(shape, storage.dtype, storage, offset * size, [step * size for step in strides])
        return Tensor._wrap(array).requires_grad_(requires_grad)

    def _storage(self, reference: Call, element: dtype | None) -> Array:
        require(reference.function == PERSISTENT, "it is damaged: a tensor has no storage")
        _, kind, key, _device, _length, *legacy = reference.arguments
        element = element or storage_element(kind)
        if as_key(key) not in self._storages:
            self._storages[key] = element, decode_elements(self._read_storage(key), element, self._byte_order)
        stored_as, storage = self._storages[key]
        require(stored_as is element, f"one storage is read as both {stored_as} and {element}")
        if legacy and legacy[0] is not None:
            start, length = naturals(legacy[0][1:])
            return storage[start : start + length]
        return storage


def _is_module(call: Call) -> bool:
    return isinstance(call.state, Call) and "_modules" in call.state.items[::2]


def _refusal(name: str, is_module: bool = False) -> CheckpointError:
    if is_module:
        return CheckpointError(
            f"it holds a whole pickled module, {name}, and loading that would run code. "
            "Write it again with torch.save(model.state_dict(), path)"
        )
    return CheckpointError(
        f"it holds {name}, which is not a dense tensor or a plain value, and loading that would run code"
    )
