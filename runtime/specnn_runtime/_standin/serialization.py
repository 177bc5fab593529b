"""`torch.load`, which keeps dtypes, and with `weights_only=False` is Python's unpickler."""

import io
import os
import pickle
import zipfile
from functools import partial
from typing import IO, Any

from specnn_runtime._checkpoint import files
from specnn_runtime._checkpoint.pickles import PERSISTENT, Call, Name
from specnn_runtime._checkpoint.torch_files import Archive
from specnn_runtime._checkpoint.torch_storages import StorageReader
from specnn_runtime._checkpoint.torch_values import with_attributes
from specnn_runtime._checkpoint.values import CheckpointError, require
from specnn_runtime._tensor import Parameter, Tensor


def _parameter(data: Tensor, requires_grad: bool, hooks: object, state: Any = None) -> Tensor:
    return with_attributes(Parameter(data, requires_grad), Parameter, state)


def _subclass(rebuild: Any, cls: type, arguments: Any, state: Any) -> Tensor:
    return with_attributes(rebuild(*arguments), cls, state)


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: IO[bytes], **options: Any) -> None:
        archive = Archive(stream)
        super().__init__(io.BytesIO(archive.read("data.pkl")), **options)
        tensor = StorageReader(archive.read_storage).tensor
        self._rebuilders = {
            "torch._utils._rebuild_tensor_v2": partial(tensor, None),
            "torch._utils._rebuild_tensor_v3": lambda *given: tensor(given[6], *given[:6], *given[7:]),
            "torch._utils._rebuild_parameter": _parameter,
            "torch._utils._rebuild_parameter_with_state": _parameter,
            "torch._tensor._rebuild_from_type_v2": _subclass,
        }

    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if module in ("torch", "torch.storage") and name.endswith("Storage"):
            return Name(dotted)
        # Our layers keep their state in another form, and are pickled under our own name.
        require(
            not module.startswith("torch.nn.modules."),
            f"it holds {dotted} as the real torch pickled it. Write it again there, as a state_dict()",
        )
        return self._rebuilders.get(dotted) or super().find_class(module, name)

    def persistent_load(self, reference: Any) -> Call:
        return Call(PERSISTENT, reference)


def load(
    f: Any,
    map_location: Any = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Read a checkpoint. With `weights_only=False` it may hold any object, and so run any code."""
    if pickle_module not in (None, pickle):
        raise ValueError(f"load: pickle_module must be Python's own pickle, got {pickle_module!r}")
    is_path = isinstance(f, str | os.PathLike)
    source = f if is_path or weights_only is not False else io.BytesIO(f.read())
    try:
        return files.load(source, map_location, widen=False)
    except CheckpointError:
        if weights_only is not False or not zipfile.is_zipfile(source):
            raise
    with open(f, "rb") if is_path else source as stream, files.reading(map_location, widen=False):
        return _Unpickler(stream, **pickle_load_args).load()
