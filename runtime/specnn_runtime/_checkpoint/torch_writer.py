"""Writing torch's zip archive: a pickle that names torch's classes, and a record for each storage."""

import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

from specnn_runtime._checkpoint.torch_storages import STORAGE_CLASSES, StorageFinder
from specnn_runtime._checkpoint.values import chunks
from specnn_runtime._native.memory import Array
from specnn_runtime._tensor import Parameter, Size, Tensor, device, dtype
from specnn_runtime._tensor.functions.inspection import reduce

# torch maps storages straight from the file, so their records start on a multiple of this.
_ALIGNMENT = 64
# A record's header, without its name: the fixed part, the 64-bit sizes, and the head of the padding.
_HEADER_BYTES = 30 + 20 + 4


@dataclass(frozen=True)
class _Global:
    """Something of torch's, which is written by name since it cannot be imported."""

    module: str
    name: str

    def __call__(self) -> None:
        """A pickler refuses a function that is not callable."""


class _Reference(tuple[Any, ...]):
    """The persistent id of a storage."""


_CLASSES = {
    Tensor: _Global("torch", "Tensor"),
    Parameter: _Global("torch.nn.parameter", "Parameter"),
    Size: _Global("torch", "Size"),
    device: _Global("torch", "device"),
}


def _no_hooks() -> dict[Any, Any]:
    return OrderedDict()


class _Sink:
    """A stream that counts its bytes and cannot seek, so that pipes and compressors get the same archive."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write, self._position = write, 0

    def write(self, content: bytes) -> int:
        self._write(content)
        self._position += (length := memoryview(content).nbytes)
        return length

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        pass


class _Pickler(pickle._Pickler):
    """The compiled pickler cannot name what it cannot import, so this is the one written in Python."""

    def __init__(self, write: Callable[[bytes], object], protocol: int, finder: StorageFinder) -> None:
        super().__init__(_Sink(write), protocol)
        self._finder = finder
        self.arrays: list[Array] = []
        self.storages: dict[int, tuple[str, Array]] = {}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, dtype):
            obj = _Global("torch", obj._name)
        elif isinstance(obj, type):
            obj = _CLASSES.get(obj, obj)
        if isinstance(obj, _Global):
            self.write(pickle.GLOBAL + f"{obj.module}\n{obj.name}\n".encode())  # type: ignore[attr-defined]
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        return tuple(obj) if isinstance(obj, _Reference) else None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Size):
            return Size, (tuple(obj),)
        if isinstance(obj, device):
            return device, (obj.type,) if obj.index is None else (obj.type, obj.index)
        return self._reduce_tensor(obj) if isinstance(obj, Tensor) else NotImplemented

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
        array = tensor._read_out("save")
        _, requires_grad, attributes = reduce(tensor)[2]
        if isinstance(tensor, Parameter):
            arguments = Tensor._wrap(array), requires_grad, _no_hooks()
            if attributes:
                return _Global("torch._utils", "_rebuild_parameter_with_state"), (*arguments, attributes)
            return _Global("torch._utils", "_rebuild_parameter"), arguments
        # As in torch, a view brings the whole of what it is a view of.
        self.arrays += [array] if tensor._base is None else [array, tensor._base._array]
        rebuild, view = self._reduce_view(array, tensor.dtype, requires_grad)
        if attributes or type(tensor) is not Tensor:
            return _Global("torch._tensor", "_rebuild_from_type_v2"), (
                rebuild,
                type(tensor),
                view,
                attributes,
            )
        return rebuild, view

    def _reduce_view(self, array: Array, element: dtype, requires_grad: bool) -> tuple[Any, tuple[Any, ...]]:
        storage, offset, strides = self._finder.locate(array)
        key, _ = self.storages.setdefault(id(storage), (str(len(self.storages)), storage))
        view = offset, array.shape, strides, requires_grad, _no_hooks()
        if name := STORAGE_CLASSES.get(element._name):
            reference = _Reference(("storage", _Global("torch", name), key, "cpu", storage.size))
            return _Global("torch._utils", "_rebuild_tensor_v2"), (reference, *view)
        reference = _Reference(
            ("storage", _Global("torch.storage", "UntypedStorage"), key, "cpu", storage.nbytes)
        )
        return _Global("torch._utils", "_rebuild_tensor_v3"), (reference, *view, element)


def encode(root: Any, protocol: int) -> Callable[[IO[bytes]], None]:
    """Return a function that writes the archive. What cannot be pickled raises before that."""
    # A tensor's offset depends on the tensors that come after it, so a first pass finds them all.
    survey = _Pickler(len, protocol, StorageFinder(()))
    survey.dump(root)
    finder = StorageFinder(survey.arrays)

    def write(stream: IO[bytes]) -> None:
        sink: Any = _Sink(stream.write)
        with zipfile.ZipFile(sink, "w") as archive:
            with _record(archive, "data.pkl", sink.tell()) as record:
                pickler = _Pickler(record.write, protocol, finder)
                pickler.dump(root)
            for name, content in _other_records(pickler.storages.values()):
                with _record(archive, name, sink.tell()) as record:
                    record.writelines(content)

    return write


def _other_records(storages: Iterable[tuple[str, Array]]) -> Iterator[tuple[str, Iterable[bytes]]]:
    yield "byteorder", [b"little"]
    for key, storage in storages:
        yield f"data/{key}", chunks(storage)
    yield "version", [b"3\n"]


def _record(archive: zipfile.ZipFile, name: str, position: int) -> IO[bytes]:
    entry = zipfile.ZipInfo(f"archive/{name}")
    padding = -(position + _HEADER_BYTES + len(entry.filename)) % _ALIGNMENT
    entry.extra = struct.pack(f"<2sH{padding}x", b"FB", padding)
    return archive.open(entry, "w", force_zip64=True)
